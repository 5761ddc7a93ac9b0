"""The figures that the CURDNet paper prints. They are quoted, and none was measured here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from curdnet_cli.storage import files

# Digests of the sorted ids and reports of each organ's official test split.
_OFFICIAL_TEST = {
    "mammary": "a311f1a12e64ddd2f3104dbfa7d6681a",
    "thyroid": "2a29698a35c7a42beacdc031192927d2",
    "liver": "3ea74dfb979248e818b6ed0f3dbbc3e1",
}
OFFICIAL_WORDS = "tok:jieba-0.42.1|dict:81ba66c5"

# The paper does not say whether its CE precision, recall and F1 are macro or micro averages.
_TABLE_1_COLUMNS = (
    *("bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l"),
    *("ce_accuracy", "ce_precision", "ce_recall", "ce_f1"),
)
_TABLE_1 = {
    "mammary": {
        "CNN-RNN": (0.114, 0.093, 0.078, 0.067, 0.221, 0.185, 0.000, 0.496, 0.498, 0.487),
        "TriNet": (0.693, 0.594, 0.533, 0.478, 0.439, 0.742, 0.351, 0.816, 0.697, 0.727),
        "R2Gen": (0.663, 0.611, 0.572, 0.541, 0.411, 0.685, 0.494, 0.800, 0.761, 0.776),
        "Transformer": (0.699, 0.653, 0.619, 0.590, 0.437, 0.757, 0.461, 0.827, 0.671, 0.702),
        "DeltaNet": (0.716, 0.665, 0.638, 0.608, 0.517, 0.758, 0.573, 0.819, 0.819, 0.818),
        "R2GenRL": (0.672, 0.595, 0.531, 0.479, 0.500, 0.651, 0.424, 0.793, 0.754, 0.771),
        "SGF": (0.761, 0.710, 0.672, 0.640, 0.468, 0.758, 0.586, 0.815, 0.831, 0.822),
        "CURDNet": (0.763, 0.711, 0.670, 0.637, 0.470, 0.755, 0.547, 0.905, 0.906, 0.905),
    },
    "thyroid": {
        "CNN-RNN": (0.131, 0.105, 0.086, 0.069, 0.069, 0.207, 0.000, 0.448, 0.348, 0.382),
        "TriNet": (0.645, 0.510, 0.421, 0.345, 0.409, 0.678, 0.268, 0.845, 0.769, 0.803),
        "R2Gen": (0.578, 0.532, 0.492, 0.457, 0.369, 0.664, 0.404, 0.810, 0.768, 0.779),
        "Transformer": (0.709, 0.642, 0.585, 0.538, 0.425, 0.701, 0.260, 0.717, 0.732, 0.724),
        "DeltaNet": (0.610, 0.559, 0.515, 0.579, 0.443, 0.685, 0.363, 0.837, 0.784, 0.795),
        "R2GenRL": (0.616, 0.595, 0.464, 0.414, 0.470, 0.599, 0.434, 0.834, 0.819, 0.826),
        "SGF": (0.729, 0.666, 0.613, 0.568, 0.439, 0.723, 0.524, 0.838, 0.850, 0.841),
        "CURDNet": (0.733, 0.670, 0.615, 0.568, 0.440, 0.726, 0.514, 0.912, 0.924, 0.918),
    },
    "liver": {
        "CNN-RNN": (0.049, 0.026, 0.011, 0.000, 0.119, 0.102, 0.000, 0.181, 0.068, 0.070),
        "TriNet": (0.868, 0.821, 0.785, 0.750, 0.531, 0.861, 0.039, 0.898, 0.809, 0.814),
        "R2Gen": (0.866, 0.842, 0.822, 0.805, 0.537, 0.869, 0.530, 0.875, 0.880, 0.870),
        "Transformer": (0.855, 0.832, 0.815, 0.800, 0.524, 0.873, 0.444, 0.749, 0.785, 0.765),
        "DeltaNet": (0.873, 0.846, 0.825, 0.808, 0.593, 0.862, 0.568, 0.900, 0.878, 0.874),
        "R2GenRL": (0.853, 0.818, 0.791, 0.769, 0.575, 0.842, 0.466, 0.885, 0.875, 0.879),
        "SGF": (0.872, 0.848, 0.828, 0.813, 0.539, 0.875, 0.541, 0.879, 0.894, 0.883),
        "CURDNet": (0.879, 0.851, 0.828, 0.810, 0.544, 0.874, 0.579, 0.901, 0.899, 0.900),
    },
}
# Table 2's other two rows, "TF" and "Ours", are Table 1's Transformer and CURDNet.
_TABLE_2_COLUMNS = ("bleu1", "bleu4", "meteor", "rouge_l")
_TABLE_2 = {
    "mammary": {
        "With matcher": (0.733, 0.598, 0.455, 0.736),
        "With EchoDice": (0.729, 0.586, 0.446, 0.731),
    },
    "thyroid": {
        "With matcher": (0.728, 0.560, 0.435, 0.723),
        "With EchoDice": (0.690, 0.529, 0.416, 0.715),
    },
    "liver": {
        "With matcher": (0.879, 0.809, 0.544, 0.866),
        "With EchoDice": (0.879, 0.814, 0.544, 0.871),
    },
}
# A BLEU-4 above the same system's BLEU-3 is likely a misprint, so it is never named the best.
_SET_ASIDE = {("thyroid", "DeltaNet"): ["bleu4"]}


def is_official_test(organ: str, references: Iterable[tuple[str, str]]) -> bool:
    """Whether these pairs of id and report are the organ's whole official test split."""
    return files.digest(sorted(references)) == _OFFICIAL_TEST.get(organ)


def published_rows(organ: str) -> list[dict[str, Any]]:
    tables: list[tuple[int, Sequence[str], Mapping[str, Sequence[float]]]] = [
        (1, _TABLE_1_COLUMNS, _TABLE_1[organ]),
        (2, _TABLE_2_COLUMNS, _TABLE_2[organ]),
    ]
    return [
        {"system": system, "table": table, "quoted": True}
        | dict(zip(columns, values, strict=True))
        | {"set_aside": _SET_ASIDE.get((organ, system), [])}
        for table, columns, rows in tables
        for system, values in rows.items()
    ]


def column_of(metric: str) -> str:
    """The published column that one of our metrics stands beside."""
    return metric.removesuffix("_macro").removesuffix("_micro")


def against_best(organ: str, summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each metric's best published figure, and where our interval lies beside it."""
    compared = {}
    for metric, (low, high) in summary["intervals"].items():
        column = column_of(metric)
        rows = [r for r in published_rows(organ) if column in r and column not in r["set_aside"]]
        if rows:
            best = max(row[column] for row in rows)
            compared[metric] = {
                "value": best,
                "systems": [row["system"] for row in rows if row[column] == best],
                "difference": summary[metric] - best,
                "inside_interval": low <= best <= high,
            }
    return compared
