"""The sentence model of the `meaning` setting: fetching it, and turning text into a vector.

Nothing here is imported without that setting. Only `fetch` uses the network. A fetched model is
kept in the data folder, so every user of the store finds it.
"""

import os
import shutil
import tempfile
from functools import cache

import numpy as np
from xxhash import xxh3_64_hexdigest

from spamfilter.data_folder import DataFolder
from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.features import letters, words
from spamfilter.models import meaning

_FILES = {"tokenizer.json": ["tokenizer.json"], "model.onnx": ["onnx/model.onnx", "model.onnx"]}
_EXTRA = "the `meaning` setting needs more packages; pip install 'spamfilter[meaning]'"
_MOST_TOKENS, _MOST_CHARACTERS = 192, 1_500
_FOREIGN = 2.0  # tokens for each word. A model spells out the words of a language that it lacks.


def fetch(name: str, folder: DataFolder) -> None:
    """Make sure that the model is here."""
    if not all(_paths(name, folder.root)) and not os.path.isabs(name):
        try:
            from huggingface_hub import hf_hub_download
        except ImportError:
            raise ConfigError(_EXTRA) from None
        try:
            folder.make("meaning")
            with tempfile.TemporaryDirectory(dir=folder.path("meaning")) as scratch:
                for file, (source, *_) in _FILES.items():
                    found = hf_hub_download(name, source, cache_dir=scratch)
                    with folder.draft(_kept_as(name, file), replace=True) as draft:
                        shutil.copyfile(found, draft)
        except Exception as error:  # the hub's client has many kinds
            problem = f"cannot fetch the sentence model {name}: {str(error).splitlines()[0][:200]}"
            raise TemporaryError(f"{problem}; check `meaning` and the network") from None


def verify(name: str, root: str) -> None:
    _Encoder(name, root).vector("A few plain words, to see that it works.")


def vector(name: str, root: str, text: str) -> bytes:
    """Empty if the model is missing or fails, or does not know the language."""
    try:
        return _encoder(name, root).vector(text)
    except ConfigError:
        return b""


def _kept_as(name: str, file: str) -> str:
    return f"meaning/{xxh3_64_hexdigest(name.encode())}-{file}"


def _paths(name: str, root: str) -> list[str]:
    places = (
        [f"{name}/{x}" for x in sources]
        if os.path.isabs(name)
        else [f"{root}/{_kept_as(name, file)}"]
        for file, sources in _FILES.items()
    )
    return [next(filter(os.path.isfile, some), "") for some in places]


class _Encoder:
    def __init__(self, name: str, root: str) -> None:
        self._name = name
        tokenizer, model = _paths(name, root)
        if not (tokenizer and model):
            remedy = "`spamfilter train` fetches it, or name a folder with " + " and ".join(_FILES)
            raise ConfigError(f"the sentence model {name} is not here; {remedy}")
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise ConfigError(_EXTRA) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a base class for its own
            raise self._failure(error) from None

    def vector(self, text: str) -> bytes:
        text = letters.normalise(text[: 4 * _MOST_CHARACTERS])
        text = " ".join(word for word in text.split() if "://" not in word)[:_MOST_CHARACTERS]
        said = [word.decode() for word in words.split(text)]
        said = [word for word in said if word.isalpha()]
        try:
            if not said or len(self._ids(" ".join(said))) - 2 > _FOREIGN * len(said) - 0.5:
                return b""
            found = self._ids(text)
            ids = np.array([found[:-1][: _MOST_TOKENS - 1] + found[-1:]], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            wanted = {each.name: given[each.name] for each in self._session.get_inputs()}
            mean = self._session.run(None, wanted)[0][0].mean(axis=0)
            unit = np.nan_to_num(mean / np.linalg.norm(mean))
            return meaning.tag(self._name) + bytes(unit.astype("<f2").tobytes())
        except Exception as error:
            raise self._failure(error) from None

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, padding=None, truncation=None).ids)

    def _failure(self, error: Exception) -> ConfigError:
        remedy = "delete the folder `meaning` in the store to fetch it anew, or name another"
        return ConfigError(f"the sentence model {self._name} fails: {str(error)[:200]}; {remedy}")


_encoder = cache(_Encoder)
