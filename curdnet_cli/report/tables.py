"""The tables of a metrics document, as cells of text that any format can print."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from curdnet_cli.scoring.published import column_of
from curdnet_cli.scoring.scorer import METRICS

Document = Mapping[str, Any]

ABSENT = "-"
_COLUMNS = {
    "bleu1": "B-1",
    "bleu2": "B-2",
    "bleu3": "B-3",
    "bleu4": "B-4",
    "meteor": "MTR",
    "rouge_l": "R-L",
    "cider": "CIDEr",
    "ce_accuracy": "Acc",
    "ce_precision_macro": "P",
    "ce_recall_macro": "R",
    "ce_f1_macro": "F1",
}
_COMPARED = {name: METRICS[name] for name in ("bleu4", "meteor", "rouge_l", "cider", "ce_accuracy")}
_COMPARED |= {"lesion/balanced_accuracy": "lesion", "findings_mean": METRICS["findings_mean"]}
_COMPARED |= {"error_free": METRICS["error_free"]}
_ERRORS = ("error_free", "side_named", "side_accuracy", "lesion_calibration")
_CALIPERS = {"as_is": "As they are", "painted_out": "Painted out", "drawn": "Drawn on normal exams"}


@dataclass(frozen=True)
class Row:
    cells: list[str]
    kind: str = "plain"
    """`ours`, `minor`, `plain` or `quoted`."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    sections: list[list[Row]]
    note: str = ""


def all_tables(document: Document, *, brief: bool = False) -> list[Table]:
    tables = [t for o in document["organs"] for t in organ_tables(document, o, brief=brief)]
    boxes = box_table(document)
    return [*tables, boxes] if boxes else tables


def organ_tables(document: Document, organ: str, *, brief: bool = False) -> list[Table]:
    """`brief` leaves out the table that sets each interval beside the best published figure."""
    scores = document["organs"][organ]
    tables = [_scores(document, organ)]
    if scores["findings"]:
        tables += [_findings(organ, scores), _errors(organ, scores)]
    if scores["shortcuts"]:
        tables.append(_shortcuts(organ, scores["shortcuts"]))
    if scores["best_published"] and not brief:
        tables.append(_against_published(organ, scores))
    tables += [_comparison(organ, name, tests) for name, tests in scores["comparisons"].items()]
    return tables


def box_table(document: Document) -> Table | None:
    rows = [
        Row(
            [f"{found['source']} ({found['organ']})", str(found["with_lesion"])]
            + [number(found[name]) for name in ("stated", "centre_in_outline", "overlap")]
            + [str(found["normal"]), number(found["false_alarms"])]
        )
        for found in document["boxes"]
    ]
    header = ["", "Lesions", "Stated", "Inside", "IoU", "Normal", "False alarms"]
    note = (
        "Lesions and Normal count scans. Where a lesion is stated, Inside is the share whose "
        "likeliest box has its centre in the outline, and IoU is that box's mean overlap."
    )
    return Table(f"Outlined {document['split']} scans", header, [rows], note) if rows else None


def origin(document: Document) -> str:
    """One sentence on what made the drafts."""
    made = document["drafts"]
    if made["column"] is not None:
        return f"The drafts are the column '{made['column']}' of {document['system']}."
    told = f", told that every exam is {made['organ']}" if made["organ"] else ""
    return f"The drafts are model {made['model_id']}'s, by {made['decode']} decoding{told}."


def legend(document: Document) -> list[str]:
    """What the tables' abbreviations and controls mean."""
    organs = document["organs"].values()
    lines = [
        origin(document),
        "B: BLEU. MTR: METEOR. R-L: ROUGE-L. Intervals are 95%, by resampling the cases.",
    ]
    if any(scores["ce_accuracy"] is not None for scores in organs):
        lines.append(
            "Acc, P, R, F1: clinical efficacy, as macro averages over key entities. "
            "It ignores negation."
        )
    lines.append(
        "Blind: one fixed training report. Shuffled: these drafts, dealt to other cases. "
        "Nearest: the most similar training case's report. Novel: these drafts, on the cases "
        "whose report is not in the training split."
    )
    if any(scores["findings"] for scores in organs):
        lines.append(
            "Findings: Cases counts the references that have one. Mean is that of sensitivity "
            "and specificity, 0.5 by chance. The last three columns are the controls' means."
        )
        lines.append(
            "Errors: No error is the share of drafts with no missed, invented or wrong-sided "
            "finding. Blanks and history do not count. Side named is the share of one-sided "
            "lesions that get a side, and Side right the share of those that get the true one "
            "alone. Calibration is the error of the lesion probability, in five bins."
        )
    if any(scores["published"] for scores in organs):
        lines.append(
            "Quoted rows are from Tables 1 and 2 of the CURDNet paper, and were not measured "
            "here. Their CE code and averaging are unpublished, so CE is not strictly comparable."
        )
    return lines


def number(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3f}"


def span(interval: list[float] | None, sign: str = "") -> str:
    if interval is None:
        return ABSENT
    return (" to " if sign else "-").join(f"{end:{sign}.3f}" for end in interval)


def _scores(document: Document, organ: str) -> Table:
    scores = document["organs"][organ]
    has_entities = scores["ce_accuracy"] is not None
    columns = [name for name in _COLUMNS if has_entities or not name.startswith("ce_")]

    def row(label: str, values: Mapping[str, Any] | None, kind: str = "plain") -> Row:
        return Row([label, *(number((values or {}).get(name)) for name in columns)], kind)

    ours = [row(_label(scores), scores, "ours")]
    if scores["meteor"] is None:
        ours[0].cells[1 + columns.index("meteor")] = document["meteor_status"]
    for end, label in enumerate(("95% from", "95% to")):
        ours.append(row(label, {n: ends[end] for n, ends in scores["intervals"].items()}, "minor"))
    if has_entities:
        micro = {n: scores[n.replace("macro", "micro")] for n in columns if "macro" in n}
        ours.append(row("Micro average", micro, "minor"))
    novel = (scores["controls"]["novel"] or {}).get("cases", 0)
    controls = [
        row(f"Novel ({novel})" if name == "novel" else name.title(), control)
        for name, control in scores["controls"].items()
    ]
    quoted, note = [], ""
    for system in scores["published"]:
        values = {name: system.get(column_of(name)) for name in columns}
        quoted.append(row(system["system"], values, "quoted"))
        for name in system["set_aside"]:
            quoted[-1].cells[1 + columns.index(name)] += "*"
            note = "* Above the same system's BLEU-3: likely a misprint, and never named the best."
    sections = [ours, controls]
    if scores["consensus"]:
        sections.insert(1, [row("Consensus", scores["consensus"])])
    if quoted:
        sections.append([Row(["Quoted:", *[""] * len(columns)], "minor"), *quoted])
    title = f"{organ}: {scores['cases']:,} {document['split']} cases"
    return Table(title, ["", *(_COLUMNS[name] for name in columns)], sections, note)


def _findings(organ: str, scores: Document) -> Table:
    controls = [
        scores["controls"][name] for name in ("shuffled", "nearest", "novel")
    ]  # Blind is 0.5
    rows = [
        Row(
            [name, str(found["support"])]
            + [number(found[m]) for m in ("sensitivity", "specificity", "f1", "balanced_accuracy")]
            + [span(found["intervals"].get("balanced_accuracy"))]
            + [number(c and c["findings"][name]["balanced_accuracy"]) for c in controls],
            "ours" if name == "lesion" else "plain",
        )
        for name, found in scores["findings"].items()
    ]
    overall = [METRICS["findings_mean"], "", "", "", "", number(scores["findings_mean"])]
    overall.append(span(scores["intervals"].get("findings_mean")))
    overall += [number(control and control["findings_mean"]) for control in controls]
    header = ["", "Cases", "Sens", "Spec", "F1", "Mean", "95% interval"]
    header += ["Shuf", "Near", "Novel"]
    return Table(f"{organ}: findings", header, [rows, [Row(overall)]])


def _label(scores: Document) -> str:
    return "Grounded" if scores["consensus"] else "These drafts"


def _errors(organ: str, scores: Document) -> Table:
    ours = [
        Row([_label(scores), *(number(scores[name]) for name in _ERRORS)], "ours"),
        Row(["95% interval", *(span(scores["intervals"].get(name)) for name in _ERRORS)], "minor"),
    ]
    others = [
        Row([label.title(), *(number(found[name]) for name in _ERRORS)])
        for label, found in {"consensus": scores["consensus"], **scores["controls"]}.items()
        if found
    ]
    header = ["", "No error", "Side named", "Side right", "Calibration"]
    return Table(f"{organ}: errors", header, [ours, others])


def _shortcuts(organ: str, scores: Document) -> Table:
    rows = [
        Row(
            [label]
            + [number(found[name]) for name in ("sensitivity", "specificity", "balanced_accuracy")]
            + [span(found["interval"])]
        )
        for state, label in _CALIPERS.items()
        if (found := scores[state])
    ]
    note = "A model that sees the tissue scores alike in every row."
    if scores["gained_lesion"] is not None:
        note += (
            f" Of {scores['drafted_normal']} normal exams that were drafted as normal, "
            f"{scores['gained_lesion']:.1%} gain a lesion when calipers are drawn on them."
        )
    title = f"{organ}: lesions and calipers, on {scores['cases']:,} exams"
    return Table(title, ["Calipers", "Sens", "Spec", "Mean", "95% interval"], [rows], note)


def _against_published(organ: str, scores: Document) -> Table:
    rows = []
    for name, best in scores["best_published"].items():
        verdict = "ahead" if best["difference"] > 0 else "behind"
        cells = [METRICS[name], number(scores[name]), span(scores["intervals"][name])]
        cells += [number(best["value"]), ", ".join(best["systems"]), f"{best['difference']:+.3f}"]
        rows.append(Row([*cells, "inside the interval" if best["inside_interval"] else verdict]))
    header = ["", "These drafts", "95% interval", "Best quoted", "System", "Difference", "Verdict"]
    note = "The papers' CE may be macro or micro, by a rule of their own: read it as a rough guide."
    return Table(f"{organ}: beside the best published figures", header, [rows], note)


def _comparison(organ: str, other: str, tests: Document) -> Table:
    rows = [
        Row(
            [
                *(label, number(test["first"]), number(test["second"])),
                *(f"{test['difference']:+.3f}", span(test["interval"], "+"), number(test["p"])),
            ]
        )
        for name, label in _COMPARED.items()
        if (test := tests.get(name))
    ]
    header = ["", "These drafts", "The other", "Difference", "95% interval", "p"]
    note = "A paired bootstrap over the cases, two-sided, with no correction for the many tests."
    return Table(f"{organ}: against {other}", header, [rows], note)
