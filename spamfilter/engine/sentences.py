"""The sentence model of the `meaning` setting: fetching it, and turning text into a vector.

Nothing here is imported without that setting. Only `fetch` uses the network. A fetched model is
kept in the data folder, so every user of the store finds it. Vectors are stored, and mean nothing
to another revision of the model, so the ledger names the revision that was first fetched.
"""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.features import letters, words
from spamfilter.models.default import meaning
from spamfilter.system.data_folder import DataFolder

_FILES = {"tokenizer.json": ["tokenizer.json"], "model.onnx": ["onnx/model.onnx", "model.onnx"]}
_EXTRA = "the `meaning` setting needs more packages; pip install 'spamfilter[meaning]'"
_MOST_TOKENS, _MOST_CHARACTERS = 192, 1_500
_LINK = re.compile(r"(?<![!-~])[!-~]*://[!-~]*")
# Tokens for each word. A model spells out the words of a language that it lacks, and one with a
# vocabulary for many languages has fewer whole words of each.
_FOREIGN, _FOREIGN_TO_MANY, _MANY = 2.0, 3.5, 100_000
_UNKNOWN = 0.1  # of the characters of a script without spaces


def fetch(name: str, folder: DataFolder, pinned: str) -> str:
    """Make sure that the model is here, at the `pinned` commit if any. Returns its commit.

    The commit is empty for a folder, and for files that were fetched before commits were kept.
    """
    if os.path.isabs(name):
        return ""
    kept = ""
    with suppress(OSError):
        kept = Path(folder.path(_kept_as(name, "commit"))).read_text("ascii", "replace")
    if all(_paths(name, folder.root)) and pinned in ("", kept):
        return kept
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ConfigError(_EXTRA) from None
    repository, _, asked = name.partition("@")
    commit, found = pinned or asked, {}
    try:
        folder.make("meaning")
        with tempfile.TemporaryDirectory(dir=folder.path("meaning")) as scratch:
            for file, (source, *_) in _FILES.items():
                path = hf_hub_download(
                    repository, source, revision=commit or None, cache_dir=scratch
                )
                found[file], commit = path, Path(path).parents[source.count("/")].name
            found["commit"] = f"{scratch}/commit"
            Path(found["commit"]).write_text(commit, "ascii")
            for file, path in found.items():
                with folder.draft(_kept_as(name, file), replace=True) as draft:
                    shutil.copyfile(path, draft)
    except Exception as error:  # the hub's client raises many kinds of exception
        cause = "".join(str(error).splitlines()[:1])[:200]
        wanted = f"{name} at {pinned}" if pinned else name
        problem = f"cannot fetch the sentence model {wanted}: {cause}"
        raise TemporaryError(f"{problem}; check `meaning` and the network") from None
    return commit


def knows_language(tokenizer: Any, text: str) -> bool:
    """Whether the model knows the text's language, judging by how its tokenizer splits it."""
    said = [word.decode() for word in words.split(text)]
    spaced = [x for x in said if x.isalpha() and (x.isascii() or not words.is_unspaced(x[0]))]
    runs = "" if text.isascii() else "".join(x if words.is_unspaced(x) else " " for x in text)
    if (length := len(runs.replace(" ", ""))) > len(spaced):
        known = tokenizer.decode(_ids(tokenizer, " ".join(runs.split())), skip_special_tokens=True)
        return sum(map(words.is_unspaced, known)) >= (1 - _UNKNOWN) * length
    most = _FOREIGN_TO_MANY if tokenizer.get_vocab_size() > _MANY else _FOREIGN
    return len(_ids(tokenizer, " ".join(spaced))) - 2 <= most * len(spaced) - 0.5


def verify(name: str, root: str) -> None:
    _Encoder(name, root).vector("A few plain words, to see that it works.")


def vector(name: str, root: str, text: str) -> bytes:
    """The text's vector; empty if the model is missing, fails, or does not know the language."""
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


def _ids(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer.encode(text, padding=None, truncation=None).ids)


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
        except Exception as error:  # neither library has a common exception class
            raise self._failure(error) from None

    def vector(self, text: str) -> bytes:
        text = letters.normalise(text[: 4 * _MOST_CHARACTERS])
        text = " ".join(_LINK.sub("", text).split())[:_MOST_CHARACTERS]
        try:
            if not knows_language(self._tokenizer, text):
                return b""
            found = _ids(self._tokenizer, text)
            ids = np.array([found[:-1][: _MOST_TOKENS - 1] + found[-1:]], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            wanted = {each.name: given[each.name] for each in self._session.get_inputs()}
            mean = self._session.run(None, wanted)[0][0].mean(axis=0)
            unit = np.nan_to_num(mean / np.linalg.norm(mean))
            return meaning.tag(self._name) + bytes(unit.astype("<f2").tobytes())
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> ConfigError:
        remedy = "delete the folder `meaning` in the store to fetch it anew, or name another"
        return ConfigError(f"the sentence model {self._name} fails: {str(error)[:200]}; {remedy}")


_encoder = cache(_Encoder)
