"""Writing ONNX graphs as array expressions, and running them."""
