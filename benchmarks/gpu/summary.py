"""Sets out the results as text: each step, the ratios beside their floors, and the constants of `auto`."""

from collections.abc import Iterator
from typing import Any

from contenders import ACCURACY, Result
from steps import ROWS, STEPS

REHEARSAL = "A REHEARSAL, NOT FROM A GPU: the CPU played the device, so these times say nothing about one."
NOT_MEASURED = "not measured"


def found(records: Result, step: str) -> Result:
    return dict(records.get(step, {}).get("results", {}))


def brief(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def step_lines(records: Result) -> Iterator[str]:
    for step in [*STEPS[:2], ROWS, *STEPS[2:]]:
        record = records.get(step.name, {"status": "not run"})
        spent = f" in {record['seconds']:.0f} s of run {record['run']}" if "seconds" in record else ""
        yield f"{step.name:12} {record['status']}{spent}" + (f": {record['why']}" if "why" in record else "")
        for label, result in found(records, step.name).items():
            shown = result | result.get("parts", {})
            if words := [f"{key} {brief(value)}" for key, value in shown.items() if not isinstance(value, dict)]:
                yield f"    {label:16} {', '.join(words)}"[:200]


def one_pass(records: Result) -> tuple[str, bool]:
    result = found(records, "pass").get("pass")
    if not result:
        return NOT_MEASURED, False
    ratio = result["seconds"] / result["closed"]
    return f"{ratio:.2f} times its time (at most 1.1)", ratio <= 1.1 and records["pass"]["status"] == "ok"


def race(records: Result, ours: str, peer: str, floor: float, aim: float) -> tuple[str, bool]:
    """Of several runs, glmx is judged by its slowest."""
    fits, theirs = found(records, ours).values(), found(records, peer).get("fit")
    if not fits or not theirs:
        return NOT_MEASURED, False
    ratio = theirs["seconds"] / max(fit["seconds"] for fit in fits)
    text = f"{ratio:.2f} times as fast (floor {floor}, aim {aim})"
    if theirs.get("excess", 0) > ACCURACY:
        text += f", though the peer stopped {theirs['excess']:.0e} short"
    if records[ours]["run"] != records[peer]["run"]:
        text += ", from two different runs"
    if not all(fit.get("excess", 1) <= ACCURACY for fit in fits):
        return f"{text}, but glmx was not shown to reach the optimum", False
    return text, ratio >= floor


def repeats(records: Result) -> tuple[str, bool]:
    bits = [fit["bits"] for fit in found(records, "cold").values()]
    if len(bits) < 2:
        return NOT_MEASURED, False
    return ("the same bits", True) if len(set(bits)) == 1 else ("different bits", False)


def targets(records: Result) -> dict[str, tuple[str, bool]]:
    return {
        "a pass, against the hand-derived graph": one_pass(records),
        "data on the device, against JAX": race(records, "warm", "jax", 2, 4),
        "cold, against scikit-learn": race(records, "cold", "sklearn", 10, 20),
        "two cold fits": repeats(records),
    }


def judged(settings: Result) -> bool:
    return not settings["rehearsal"] and settings["scale"] == 1


def missed(results: Result) -> bool:
    verdicts = targets(results["steps"]).values()
    return judged(results["settings"]) and any(text != NOT_MEASURED and not met for text, met in verdicts)


def constants(costs: Result) -> list[float]:
    """Solves the formula of a pass in internal/backend/choose.go for its nanoseconds, one shape at a time."""

    def each(shape: str) -> float:
        c = costs[shape]
        return float(1e9 * (c["seconds"] - costs["call"]["seconds"]) / c["rows"] / c["outputs"])

    number = (each("number") - each("row")) / (costs["number"]["dense"] - costs["row"]["dense"])
    row = each("row") - number * costs["row"]["dense"]
    product = (each("product") - row) / costs["product"]["dense"]
    indexed = (each("indexed") - row - number * costs["indexed"]["dense"]) / costs["indexed"]["indexed"]
    return [row, number, product, indexed]


def cost_lines(records: Result) -> Iterator[str]:
    if not found(records, "costs"):
        return
    heads = ["start s", "compile s", "call ms", "perRow", "perNumber", "perProduct", "perIndexed", "upload GB/s"]
    yield "\nFor internal/backend/choose.go (per-: elapsed nanoseconds in a gradient pass)"
    yield " " * 14 + "".join(f"{head:>12}" for head in heads)
    for label, costs in found(records, "costs").items():
        compiling = costs["number"]["first"] - costs["number"]["seconds"]
        values = [costs["start"], compiling, 1e3 * costs["call"]["seconds"], *constants(costs)]
        values += [costs["upload"] / 1e9] if "upload" in costs else []
        yield f"{label:14}" + "".join(f"{value:12.3g}" for value in values)


def text(results: Result, left: list[str]) -> str:
    settings, records = results["settings"], results["steps"]
    warning = [REHEARSAL] if settings["rehearsal"] else []
    lines = [*warning, f"glmx {settings['version']}, scale {settings['scale']:g}"]
    lines += [f"run {i}: {machine}" for i, machine in enumerate(results["runs"], 1)]
    lines += ["", *step_lines(records), *cost_lines(records), ""]
    for name, (figure, met) in targets(records).items():
        verdict = "not judged" if not judged(settings) else "MET" if met else "MISSED"
        lines.append(f"{name:39} {figure}" + ("" if figure == NOT_MEASURED else f": {verdict}"))
    if bad := [name for name, record in records.items() if record["status"] in ("failed", "overran")]:
        lines.append(f"Failed or overran: {' '.join(bad)}")
    if left:
        lines.append(f"Not yet done: {' '.join(left)}")
    return "\n".join([*lines, *warning, ""])
