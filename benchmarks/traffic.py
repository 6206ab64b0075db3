"""What one call of a module compiled for a GPU costs, estimated from the module's text.

A kernel reads its operands and writes its results once, and no cache is assumed between kernels.
Of an operand that it slices, gathers from or scatters to, it touches only those parts, in whole
sectors. Padding counts like real work.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

# A GPU moves memory in sectors of this many bytes.
SECTOR = 32
# A radix sort reads and writes its items once for each byte of the key.
SORT_PASSES_PER_BYTE = 1
# These only rename memory.
FREE = {"parameter", "constant", "bitcast", "tuple", "get-tuple-element", "after-all"}
INSTRUCTION = re.compile(r"\s+(ROOT )?%?([\w.-]+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(?:,|$)(.*)")
ARRAY = re.compile(r"\b([a-z]+)(\d*)\[([\d,]*)\]")


class Array(NamedTuple):
    items: int
    itemsize: int


class Instruction(NamedTuple):
    name: str
    results: list[Array]
    operation: str
    operands: list[str]
    attributes: str

    @property
    def size(self):
        return sum(array.items * array.itemsize for array in self.results)

    def attribute(self, pattern):
        return re.search(pattern, self.attributes)[1]


def module_costs(text, turns=None):
    """Counts of "kernels", "bytes", "scattered" items, "sorted" items, "slow sorts" and "waits".

    A loop of run-time length takes so many `turns`, and waits for the host whenever it looks.
    """
    computations = _parse(text)
    return _costs(computations, re.search(r"^ENTRY %?([\w.-]+)", text, re.MULTILINE)[1], turns)


def _parse(text):
    """Each computation's instructions by name, in order of execution."""
    computations = {}
    for line in re.sub(r"/\*.*?\*/", "", text).splitlines():
        if header := re.match(r"(?:ENTRY )?%?([\w.-]+) \(.*\{$", line):
            instructions = computations[header[1]] = {}
        elif match := INSTRUCTION.match(line):
            _, name, shape, operation, operands, attributes = match.groups()
            results = [
                Array(math.prod(map(int, filter(None, axes.split(",")))), int(bits or 8) // 8)
                for _, bits, axes in ARRAY.findall(shape)
            ]
            if operation == "parameter":
                attributes = operands
            names = re.findall(r"%([\w.-]+)", operands)
            instructions[name] = Instruction(name, results, operation, names, attributes)
    return computations


def _costs(computations, name, open_turns):
    costs, instructions = Counter(), computations[name]
    for step in instructions.values():
        if step.operation in FREE:
            continue
        operands = [instructions[operand] for operand in step.operands]
        if step.operation == "while":
            known = re.search(r'"known_trip_count":\{"n":"(\d+)"', step.attributes)
            turns = int(known[1]) if known else open_turns
            body = _costs(computations, step.attribute(r"body=%?([\w.-]+)"), open_turns)
            if not known:
                body += _costs(computations, step.attribute(r"condition=%?([\w.-]+)"), open_turns)
                costs["waits"] += turns + 1
            costs.update({kind: turns * count for kind, count in body.items()})
        elif step.operation == "call":
            costs += _costs(computations, step.attribute(r"to_apply=%?([\w.-]+)"), open_turns)
        elif step.operation == "fusion":
            costs += _fusion_costs(computations[step.attribute(r"calls=%?([\w.-]+)")])
        elif step.operation == "sort" or "cub_sort" in step.attributes:
            costs += _sort_costs(step, operands)
        else:
            costs.update(kernels=1, bytes=step.size + sum(operand.size for operand in operands))
    return costs


def _sort_costs(step, operands):
    keys, size = operands[0].results[0], sum(operand.size for operand in operands)
    costs = Counter(kernels=1, sorted=keys.items)
    costs["bytes"] = 2 * size * keys.itemsize * SORT_PASSES_PER_BYTE
    costs["slow sorts"] = int(step.operation == "sort")
    return costs


def _fusion_costs(instructions):
    """Walks back from the results, to find the share of each operand that is read."""
    steps = list(instructions.values())
    share, costs = Counter({steps[-1].name: 1.0}), Counter(kernels=1, bytes=steps[-1].size)
    for step in reversed(steps):
        own = min(share[step.name], 1)
        operands = [instructions[operand] for operand in step.operands]
        touched = [own] * len(operands)
        if step.operation == "parameter":
            costs["bytes"] += round(own * step.size)
        elif step.operation in ("slice", "dynamic-slice"):
            touched[0] = own * step.size / operands[0].size
        elif step.operation == "gather":
            sizes = step.attribute(r"slice_sizes=\{([\d,]*)\}").split(",")
            piece = math.prod(map(int, sizes)) * step.results[0].itemsize
            touched[0] = own * step.size * max(SECTOR / piece, 1) / operands[0].size
        elif step.operation == "dynamic-update-slice":
            touched[0] = 0
            costs["bytes"] -= step.size - operands[1].size
        elif step.operation == "scatter":
            items = operands[-1].results[0].items
            touched[0] = min(items * SECTOR / step.size, 1)
            costs["bytes"] -= round((1 - touched[0]) * step.size)
            costs["scattered"] += items
        for operand, part in zip(operands, touched, strict=True):
            share[operand.name] += part
    return costs
