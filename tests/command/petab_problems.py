"""Writes PEtab problems, with their formulas given in Python's syntax."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Rows = Sequence[Mapping[str, Any]]
TAGS = {
    ast.Add: "plus",
    ast.Sub: "minus",
    ast.USub: "minus",
    ast.Mult: "times",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Lt: "lt",
    ast.Gt: "gt",
    ast.GtE: "geq",
}


def element(node: ast.expr) -> str:
    def apply(tag: str, *operands: ast.expr) -> str:
        return f"<apply><{tag}/>{''.join(map(element, operands))}</apply>"

    match node:
        case ast.Constant(value):
            return f"<cn>{value!r}</cn>"
        case ast.Name("time"):
            return (
                '<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time">t</csymbol>'
            )
        case ast.Name(name):
            return f"<ci>{name}</ci>"
        case ast.UnaryOp(op, operand):
            return apply(TAGS[type(op)], operand)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return apply(TAGS[type(op)], left, right)
        case ast.Call(ast.Name(name), operands):
            return apply(name, *operands)
        case ast.IfExp(test, yes, no):
            piece = f"<piece>{element(yes)}{element(test)}</piece>"
            return f"<piecewise>{piece}<otherwise>{element(no)}</otherwise></piecewise>"
    raise ValueError(ast.dump(node))


def mathml(formula: str) -> str:
    content = element(ast.parse(formula, mode="eval").body)
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{content}</math>'


def sbml(
    species: Mapping[str, float], parameters: Mapping[str, float], reactions: Sequence[str], more: str = ""
) -> str:
    """A reaction is written "A B > C: rate". They are named r1, r2, and so on."""

    def listed(kind: str, items: Sequence[str]) -> str:
        return f"<listOf{kind}>\n{chr(10).join(items)}\n</listOf{kind}>\n" if items else ""

    def reaction(number: int, text: str) -> str:
        scheme, rate = text.split(":")
        sides = (
            listed(
                kind,
                [
                    f'<speciesReference species="{s}" stoichiometry="1" constant="true"/>'
                    for s in side.split()
                ],
            )
            for kind, side in zip(("Reactants", "Products"), scheme.split(">"), strict=True)
        )
        law = f"<kineticLaw>{mathml(rate.strip())}</kineticLaw>"
        return f'<reaction id="r{number}" reversible="false">{"".join(sides)}{law}</reaction>'

    traits = 'compartment="cell" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"'
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="m">\n'
        + listed("Compartments", ['<compartment id="cell" size="1" spatialDimensions="3" constant="true"/>'])
        + listed(
            "Species",
            [f'<species id="{s}" initialConcentration="{x}" {traits}/>' for s, x in species.items()],
        )
        + listed(
            "Parameters",
            [f'<parameter id="{p}" value="{x}" constant="true"/>' for p, x in parameters.items()],
        )
        + listed("Reactions", [reaction(k, text) for k, text in enumerate(reactions, 1)])
        + f"{more}</model></sbml>\n"
    )


def estimated(name: str, nominal: float, reach: float = 100) -> dict[str, Any]:
    bounds = {"lowerBound": nominal / reach, "upperBound": nominal * reach}
    return {"parameterId": name, "parameterScale": "log10", "nominalValue": nominal, "estimate": 1} | bounds


def write_problem(folder: Path, version: int, model: str, **tables: Rows) -> Path:
    """The tables are named parameter, observable, measurement, condition, experiment and mapping."""
    folder.mkdir(exist_ok=True)
    (folder / "model.xml").write_text(model)
    for kind, rows in tables.items():
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        lines = [headings, *([str(row.get(heading, "")) for heading in headings] for row in rows)]
        (folder / f"{kind}s.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
    files = [f"{kind}_files: [{kind}s.tsv]" for kind in tables if version == 2 or kind != "parameter"]
    if version == 1:
        text = "format_version: 1\nparameter_file: parameters.tsv\nproblems:\n- sbml_files: [model.xml]\n  "
    else:
        text = "format_version: 2.0.0\nmodel_files: {m: {location: model.xml, language: sbml}}\n"
    (folder / "problem.yaml").write_text(text + ("\n  " if version == 1 else "\n").join(files) + "\n")
    return folder / "problem.yaml"


def cascade(folder: Path) -> Path:
    """A stiff signalling cascade with feedback, as large as the larger published problems: 25 states, 113
    parameters and 36 conditions, each after pre-equilibration. Its measurements are made up."""
    r = np.random.default_rng(1)
    species = {f"{form}{k}": float(form == "X") for k in range(1, 13) for form in "XP"} | {"F": 0.0}
    rates = {"basal": 0.02, "made": 0.3, "lost": 0.05, "block": 0.5}
    reactions = ["> F: made * P12 ** 2 / (0.1 + P12 ** 2)", "F >: lost * F"]
    for k in range(1, 13):
        speed = 300.0 if k % 4 == 0 else float(r.lognormal(-0.5, 0.7))
        rates |= {f"on{k}": speed, f"off{k}": 0.3 * speed, f"half{k}": 0.6}
        drive = f"P{k - 1}" if k > 1 else "(basal + (dose if time >= delay else 0)) / (1 + F / block)"
        reactions.append(f"X{k} > P{k}: on{k} * {drive} * X{k} * {'(1 - inhibitor)' if k == 6 else 1}")
        reactions.append(f"P{k} > X{k}: off{k} * P{k} / (half{k} + P{k})")
    conditions = [{"conditionId": "rest", "dose": 0, "delay": 0, "inhibitor": 0}] + [
        {
            "conditionId": f"c{n}",
            "dose": 0.1 * 2 ** (n % 6),
            "delay": 5 * (n // 18),
            "inhibitor": 0.3 * (n // 6 % 3),
        }
        for n in range(36)
    ]
    observables = [
        {
            "observableId": f"y{k}",
            "observableFormula": f"offset + observableParameter1_y{k} * P{k}",
            "observableTransformation": "log10",
            "noiseFormula": f"noiseParameter1_y{k}",
        }
        for k in range(1, 13)
    ]
    measurements = [
        {
            "observableId": f"y{k}",
            "preequilibrationConditionId": "rest",
            "simulationConditionId": f"c{n}",
            "time": time,
            "measurement": r.lognormal(-0.5, 0.3),
            "observableParameters": f"scale{k}_{n // 3 % 6}",
            "noiseParameters": f"sd{k}",
        }
        for n in range(36)
        for k in (1 + n % 12, 1 + (n + 4) % 12, 1 + (5 * n + 2) % 12)
        for time in (0, 5, 15, 40, 120)
    ]
    others = {"offset": 0.1} | {f"sd{k}": 0.2 for k in range(1, 13)}
    others |= {str(row["observableParameters"]): 1.0 for row in measurements}
    return write_problem(
        folder,
        1,
        sbml(species, rates | {"dose": 0, "delay": 0, "inhibitor": 0}, reactions),
        parameter=[estimated(name, value) for name, value in (rates | others).items()],
        condition=conditions,
        observable=observables,
        measurement=measurements,
    )
