"""A tree or a forest as an ONNX model.

The graph moves all rows down a level at a time, by looking up tables of the nodes. Where C4.5
blends, a row becomes several weighted parts. ONNX's tree operators are no use here: the older round
their results to float32, and none has multiway splits.
"""

try:
    import onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "to_onnx() needs onnx, which is in jaxtree's extra `onnx`: pip install onnx"
    ) from error
