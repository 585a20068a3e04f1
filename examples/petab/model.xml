<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1">
  <model id="induction">
    <listOfCompartments>
      <compartment id="cell" size="1" spatialDimensions="3" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="protein" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false"
               boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="synthesis" value="1" constant="true"/>
      <parameter id="decay" value="0.5" constant="true"/>
      <parameter id="induction_factor" value="1" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="made" reversible="false" fast="false">
        <listOfProducts><speciesReference species="protein" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>induction_factor</ci><ci>synthesis</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="lost" reversible="false" fast="false">
        <listOfReactants><speciesReference species="protein" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>decay</ci><ci>protein</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
