"""A metrics document as Markdown, LaTeX and CSV."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from curdnet_cli.report.tables import Document, all_tables, legend
from curdnet_cli.scoring.clinical import FINDING_SCORES
from curdnet_cli.scoring.scorer import METRICS

SCORES_HEADER = (
    *("organ", "system", "kind", "cases", "metric"),
    *("value", "low", "high", "p", "signature"),
)

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}\allowbreak{}",
    "[": "{[}",  # after a line break, it would open that break's argument
}


def markdown(document: Document) -> str:
    blocks = [f"# Scores of {_markdown(document['system'])}"]
    for table in all_tables(document):
        rows = [[*map(_markdown, table.header)], [":--", *["--:"] * (len(table.header) - 1)]]
        for row in (row for section in table.sections for row in section):
            mark = {"ours": "**", "quoted": "*"}.get(row.kind, "")
            rows.append([f"{mark}{_markdown(cell)}{mark}" if cell else "" for cell in row.cells])
        blocks.append(f"## {_markdown(table.title)}")
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in rows))
        blocks.append(_markdown(table.note))
    blocks.append("\n".join(f"- {_markdown(line)}" for line in _remarks(document)))
    blocks.append(f"Signature: `{document['signature']}`")
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(document: Document) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for table in all_tables(document):
        lines += [r"\begin{table*}", r"\centering\small"]
        lines.append(rf"\caption{{{_latex(table.title)}. {_latex(table.note)}}}")
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule"]
        lines.append(" & ".join(map(_latex, table.header)) + r" \\")
        for section in table.sections:
            lines.append(r"\midrule")
            for row in section:
                style = {"ours": r"\textbf{%s}", "quoted": r"\textit{%s}"}.get(row.kind, "%s")
                lines.append(" & ".join(style % _latex(cell) for cell in row.cells) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""]
    lines += map(_latex, _remarks(document))
    lines.append(rf"Signature: \texttt{{{_latex(document['signature'])}}}")
    return "\n".join(lines) + "\n"


def score_rows(document: Document) -> Iterator[list[object]]:
    """One row for every number of an organ, in the order of `SCORES_HEADER`."""
    signature = document["signature"]
    for organ, scores in document["organs"].items():
        systems = [(document["system"], "measured", scores)]
        systems += [("consensus", "measured", scores["consensus"])] if scores["consensus"] else []
        systems += [(name, "control", found) for name, found in scores["controls"].items() if found]
        for name, kind, summary in systems:
            for metric, value, ends in _numbers(summary):
                yield [organ, name, kind, summary["cases"], metric, value, *ends, None, signature]
        for name, tests in scores["comparisons"].items():
            for metric, test in tests.items():
                values = [test["difference"], *(test["interval"] or (None, None)), test["p"]]
                yield [organ, name, "difference", scores["cases"], metric, *values, signature]
        for metric, value, ends in _shortcut_numbers(scores["shortcuts"] or {}):
            about = [organ, document["system"], "shortcut", scores["shortcuts"]["cases"]]
            yield [*about, metric, value, *ends, None, signature]
        for row in scores["published"]:
            for metric, value in row.items():
                if isinstance(value, float):
                    kind = "quoted, set aside" if metric in row["set_aside"] else "quoted"
                    yield [organ, row["system"], kind, None, metric, value, *[None] * 4]


def _numbers(summary: Mapping[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    groups = [("", summary, tuple(METRICS))]
    groups += [(f"{n}/", f, ("support", *FINDING_SCORES)) for n, f in summary["findings"].items()]
    for prefix, group, names in groups:
        for name in names:
            yield prefix + name, group[name], group.get("intervals", {}).get(name) or [None, None]


def _shortcut_numbers(scores: Mapping[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    for state in ("as_is", "painted_out", "drawn"):
        if found := scores.get(state):
            yield from (
                (f"{state}/{n}", found[n], [None] * 2) for n in ("sensitivity", "specificity")
            )
            ends = found["interval"] or [None] * 2
            yield f"{state}/balanced_accuracy", found["balanced_accuracy"], ends
    if scores:
        yield "gained_lesion", scores["gained_lesion"], [None] * 2


def _remarks(document: Document) -> list[str]:
    return [*legend(document), *(warning["message"] for warning in document["warnings"])]


def _markdown(text: str) -> str:
    # An underscore inside a word, as in lesion_left, is not emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
