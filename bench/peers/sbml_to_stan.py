"""A Stan program for a PEtab problem of one condition, with normal noise and log-uniform priors."""

import re
from pathlib import Path
from typing import Any

import libsbml
import petab.v1 as petab


def stan_program(path: Path) -> tuple[str, dict[str, Any]]:
    """Its text and its data."""
    problem = petab.Problem.from_yaml(path)
    model, table, rows = problem.model.sbml_model, problem.parameter_df, problem.measurement_df
    free, species = problem.x_free_ids, [one.id for one in model.species]
    values = {p.id: p.value for p in model.parameters} | {c.id: c.size for c in model.compartments}
    values = {k: v for k, v in (values | table["nominalValue"].to_dict()).items() if k not in free}
    names = {k: f"({float(v)})" for k, v in values.items()} | {s: f"y[{k}]" for k, s in enumerate(species, 1)}

    def stan(formula: Any) -> str:
        text = formula if isinstance(formula, str) else libsbml.formulaToL3String(formula)
        return "(" + re.sub(r"\b[A-Za-z_]\w*", lambda word: names.get(word[0], word[0]), text) + ")"

    names["time"] = "t"
    for rule in model.rules:
        names[rule.variable] = stan(rule.getMath())
    rates = "\n".join(f"real rate_{r.id} = {stan(r.getKineticLaw().getMath())};" for r in model.reactions)
    slopes, starts = [], []
    for one in model.species:
        terms = [
            f"{sign} {part.stoichiometry} * rate_{r.id}"
            for r in model.reactions
            for sign, side in (("-", r.reactants), ("+", r.products))
            for part in side
            if part.species == one.id
        ]
        slopes.append(f"({' '.join(terms)}) / {names[one.compartment]}")
        assigned = model.getInitialAssignment(one.id)
        starts.append(stan(assigned.getMath()) if assigned else str(one.getInitialConcentration()))
    times = sorted(set(rows["time"]) - {0})
    scores = "\n".join(
        f"y = {f'path[{times.index(row.time) + 1}]' if row.time else 'start'}; "
        f"{row.measurement} ~ normal({stan(problem.observable_df.observableFormula[row.observableId])}, "
        f"{row.noiseParameters});"
        for row in rows.itertuples()
    )
    moving = [name for name in free if name in rates]
    bounded = [
        f"real<lower=log({table.lowerBound[n]}), upper=log({table.upperBound[n]})> log_{n};" for n in free
    ]
    text = f"""functions {{ vector slope(real t, vector y, real {", real ".join(moving)}) {{
{rates}
return [{", ".join(slopes)}]'; }} }}
data {{ array[{len(times)}] real times; real rtol, atol; }}
parameters {{ {" ".join(bounded)} }}
transformed parameters {{ {" ".join(f"real {n} = exp(log_{n});" for n in free)} }}
model {{
vector[{len(species)}] y, start;
start = [{", ".join(starts)}]';
array[{len(times)}] vector[{len(species)}] path =
  ode_bdf_tol(slope, start, 0, times, rtol, atol, 1000000, {", ".join(moving)});
{scores} }}"""
    return text, {"times": [float(time) for time in times]}
