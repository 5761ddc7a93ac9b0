"""Greedy, sampled and beam decoding, on the generator's key-value cache.

Each takes the state of a batch of cases and the decoder's first input, and returns token lists.
A list of `limit` tokens is a report that never ended.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from curdnet_cli.model.generator import DecoderState, ReportGenerator
from curdnet_cli.model.vocabulary import END, UNKNOWN


def greedy(
    generator: ReportGenerator, state: DecoderState, starts: Tensor, limit: int
) -> list[list[int]]:
    rows = torch.arange(len(starts), device=starts.device)
    return _write(generator, state.select(rows), starts, limit, lambda logits, *_: logits.argmax(1))


def sample(
    generator: ReportGenerator,
    state: DecoderState,
    starts: Tensor,
    limit: int,
    count: int,
    seeds: Sequence[Sequence[int]],
) -> list[list[list[int]]]:
    """`count` reports for each case, which depend on its seed and not on its batch."""
    # At each step a case's draws are spread evenly over (0, 1), which steadies a small sample.
    draws = []
    for seed in seeds:
        rng = np.random.default_rng(list(seed))
        strata = rng.permuted(np.tile(np.arange(count), (limit, 1)), axis=1)
        draws.append((strata + rng.random((limit, count))) / count)
    uniform = torch.from_numpy(np.concatenate(draws, axis=1)).float().to(starts.device)

    def choose(logits: Tensor, step: int, rows: Tensor) -> Tensor:
        cumulative = logits.softmax(dim=1).cumsum(dim=1)
        points = (uniform[step, rows, None] * cumulative[:, -1:]).clamp(min=1e-12)
        return torch.searchsorted(cumulative, points)[:, 0].clamp(max=logits.shape[1] - 1)

    rows = torch.arange(len(starts), device=starts.device).repeat_interleave(count)
    reports = _write(generator, state.select(rows), starts[rows], limit, choose)
    return [reports[i : i + count] for i in range(0, len(reports), count)]


def beam(
    generator: ReportGenerator, state: DecoderState, starts: Tensor, limit: int, size: int
) -> list[list[int]]:
    """The report with the best mean log probability. The sum would favour short ones."""
    device, cases = starts.device, len(starts)
    state, inputs = state.select(torch.arange(cases, device=device)), starts
    live: list[tuple[int, float, list[int]]] = [(case, 0.0, []) for case in range(cases)]
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in range(cases)]
    for step in range(limit):
        logits = _next_logits(generator, state, inputs)
        best = logits.log_softmax(dim=1).topk(min(size, logits.shape[1] - 1))
        options: dict[int, list[tuple[float, int, int]]] = {}
        for row, (gains, tokens) in enumerate(zip(*(part.tolist() for part in best), strict=True)):
            case, score, _ = live[row]
            options.setdefault(case, []).extend(
                (score + gain, row, token)
                for gain, token in zip(gains, tokens, strict=True)
                if gain > -torch.inf
            )
        rows, grown = [], []
        for case, choices in options.items():
            for score, row, token in sorted(choices, reverse=True)[: size - len(ended[case])]:
                report = live[row][2] + [token] * (token != END)
                if token == END or step == limit - 1:
                    ended[case].append((score / (step + 1), report))
                else:
                    rows.append(row)
                    grown.append((case, score, report))
        if not (live := grown):
            break
        state = state.select(torch.tensor(rows, device=device))
        inputs = generator.embedding(torch.tensor([r[-1:] for *_, r in live], device=device))
    return [max(reports)[1] for reports in ended]


def _write(
    generator: ReportGenerator,
    state: DecoderState,
    inputs: Tensor,
    limit: int,
    choose: Callable[[Tensor, int, Tensor], Tensor],
) -> list[list[int]]:
    """Rows leave the batch as their reports end."""
    rows = torch.arange(len(inputs), device=inputs.device)
    written = torch.full((len(inputs), limit), END, device=inputs.device)
    for step in range(limit):
        tokens = choose(_next_logits(generator, state, inputs), step, rows)
        written[rows, step] = tokens
        going = (tokens != END).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(rows):
            rows, tokens, state = rows[going], tokens[going], state.select(going)
        inputs = generator.embedding(tokens[:, None])
    return [[token for token in row if token != END] for row in written.tolist()]


def _next_logits(generator: ReportGenerator, state: DecoderState, inputs: Tensor) -> Tensor:
    logits = generator.logits(generator(inputs, state)[:, 0])  # (rows, vocabulary)
    logits[:, UNKNOWN] = -torch.inf
    if state.position == 1:
        logits[:, END] = -torch.inf
    return logits
