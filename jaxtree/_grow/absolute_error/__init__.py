"""The search under `criterion="absolute_error"`, which is no sum of rows. It runs on the CPU.

A branch's *gain* is what its rows' absolute error falls by as their prediction moves from the
node's median to their own. The node's median parts its rows into a lower and an upper *half*. If a
branch has an `excess` of weight in one half, its median lies where that half's rows, taken from
the node's median outwards, come to excess / 2; and it gains twice their weight × distance.

    targets 1 2 4 | 7 9 1000, median 4. The branch {2, 7, 9, 1000} has an excess of 2 above.
    The nearest weight of 1 there is the 7, so it gains 2 · (7 − 4) = 6.

Nothing cancels in that sum, and an outlier enters it only by becoming a median.
"""
