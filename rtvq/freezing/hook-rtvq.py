"""What a frozen app needs: the modules that load by name, the preset, and any compiled code."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from rtvq.codec.preset import shipped_path
from rtvq.native.cache import folders

hiddenimports = [*collect_submodules("rtvq"), "_cffi_backend"]
module_collection_mode = "py"  # compiled code is known by a digest of its source
datas = [
    *collect_data_files("rtvq", includes=["export/assets"]),
    (str(shipped_path()), "rtvq/presets"),
    *(
        (str(path), "rtvq/__pycache__")
        for folder in folders()
        for path in folder.glob("rtvq.*.nbc")
    ),
]
