"""What the Python peers share: an interpreter whose SQLite loads extensions, and the embedding model."""

import shutil
import subprocess

# Two of the peers fail every write with a newer `tokenizers`.
_PINS = ["onnxruntime==1.32.0", "tokenizers==0.23.3"]
_MODEL = "Xenova/all-MiniLM-L6-v2"
_MODEL_FILES = ["onnx/model.onnx", "config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"]
_FETCH = "import sys, huggingface_hub as hub; hub.hf_hub_download(*sys.argv[1:3], local_dir=sys.argv[3])"


def install_from_pypi(folder, requirement):
    """Into a venv at `folder`. The model goes beside it."""
    python, model = folder.parent / "python", folder.parent / "model"
    if not (python / "bin/python").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", python, "-c", "conda-forge", "python=3.12"], check=True)
    subprocess.run([python / "bin/python", "-m", "venv", "--clear", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-qq", requirement, *_PINS], check=True)
    for name in [*_MODEL_FILES, "vocab.txt"]:
        if not (model / (plain := name.rpartition("/")[2])).exists():
            subprocess.run([folder / "bin/python", "-c", _FETCH, _MODEL, name, model], check=True)
            shutil.move(model / name, model / plain)


def lend_model(installed, place):
    """Where the peer would have put it after a download of its own."""
    place.parent.mkdir(parents=True)
    place.symlink_to(installed.parent / "model")
