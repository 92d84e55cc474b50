"""The weights of the `photo` model's backbone, which do not ship with the package."""

import os
import sys
from pathlib import Path

import safetensors.torch
from torch import Tensor

NAME = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
"""The bundled model was fitted to the features of exactly these weights."""
FOLDER_VARIABLE = "SO3UFORMER_BACKBONE"
_FILE = "model.safetensors"
_PARAMETERS = 22_056_576


def read_backbone() -> dict[str, Tensor]:
    """DINOv2-small's checkpoint, from Hugging Face or from the folder that `SO3UFORMER_BACKBONE` names."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder).expanduser() / _FILE if folder else _fetch()
    try:
        state = safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise OSError(f"the photo model cannot read {NAME} from {path}: {error}") from error
    if sum(tensor.numel() for tensor in state.values()) != _PARAMETERS:
        raise OSError(f"the photo model needs {NAME}, and {path} holds another network")
    return state


def _fetch() -> Path:
    try:
        import huggingface_hub as hub
    except ImportError:
        raise OSError("the photo model needs an extra: pip install 'so3uformer[photo]'") from None

    if isinstance(cached := hub.try_to_load_from_cache(NAME, _FILE, revision=REVISION), str):
        return Path(cached)
    try:
        # Offline, this fails at once, where the download would retry for 20 seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(NAME, _FILE, revision=REVISION))
        print(f"Downloading {NAME} (88 MB, once) for the photo model.", file=sys.stderr)
        return Path(hub.hf_hub_download(NAME, _FILE, revision=REVISION))
    except Exception as error:  # the hub's errors, and its HTTP client's, share no narrower base
        raise OSError(
            f"the photo model could not download {NAME} from Hugging Face ({type(error).__name__}): "
            f"go online once, or set {FOLDER_VARIABLE} to a folder that holds its {_FILE}"
        ) from error
