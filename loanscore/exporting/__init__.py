"""A tree model in the forms that other systems run: points, SQL, ONNX and PMML."""
