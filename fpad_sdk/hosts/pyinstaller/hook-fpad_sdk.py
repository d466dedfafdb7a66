"""What scoring needs and PyInstaller can't see: plugins and their metadata, lazy imports, and model files."""

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_entry_point, collect_submodules

datas, hiddenimports = collect_entry_point("fpad_sdk")
datas += collect_data_files("fpad_sdk.model")
binaries = collect_dynamic_libs("nbis")

# A vendor's package is taken whole, with its models. Of the built-in plugins, only those that need no torch.
for package in {module.partition(".")[0] for module in hiddenimports} - {"fpad_plugins", "fpad_adapters"}:
    datas += collect_data_files(package)
    hiddenimports += collect_submodules(package)
hiddenimports += [
    "fpad_plugins.backends.onnx_runtime",
    *collect_submodules("fpad_plugins.extractors"),
    *collect_submodules("fpad_sdk.capture.codecs"),
    "fpad_sdk._support.worker_main",
]

# The SDK names these for type checkers and for its other verbs. They would add gigabytes.
excludedimports = ["fpad_sdk.evaluation", "fpad_sdk.experiments", "fpad_sdk.network", "fpad_sdk.training", "torch"]
hiddenimports.append("onnx.onnx_ml_pb2")  # graph/serialise.py loads it without its package.
