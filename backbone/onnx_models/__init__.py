"""The local models as ONNX files, whose weights the processes of a machine share."""
