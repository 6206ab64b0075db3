"""A fitted model as rules, text, pictures, a page, SQL, ONNX and Shapley values."""
