"""A model's named tensors, out of any of the ways in which people save or hold one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.importers.pickles import load, name_of, to_numpy

_USUAL_KEYS = ("model_state_dict", "state_dict", "model")
_WRAPPERS = ("module", "_orig_mod")  # DataParallel's and torch.compile's
_DEEPEST = 32


@dataclass(frozen=True)
class State:
    """One model as it was saved, before its layout is known."""

    tensors: dict[str, NDArray[Any]]  # in the order they were saved, less any common prefix
    metadata: dict[str, Any]  # neuraloperator's constructor arguments, where known
    attributes: dict[str, Any]  # the module's, if a whole one was given
    notes: dict[str, str]
    classes: frozenset[str] = frozenset()  # of a whole module and the modules in it


def read_state(path: Path) -> State:
    """neuraloperator keeps NAME_metadata.pkl beside NAME_state_dict.pt, and it is read too."""
    saved = load(path)
    beside = path.with_name(path.name.removesuffix("_state_dict.pt") + "_metadata.pkl")
    try:
        metadata = load(beside) if beside.is_file() else None
        return state_of(saved, metadata)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def state_of(saved: Any, metadata: Any = None) -> State:
    model, notes = _choose(saved)
    attributes: dict[str, Any] = {}
    classes: frozenset[str] = frozenset()
    if _is_module(model):
        model = _unwrapped(model)
        attributes = vars(model)
        named = dict(_walk(model, ""))
        classes = frozenset(_classes(model))
        metadata = _constructor_arguments(model) or metadata
    else:
        named = {str(key): value for key, value in model.items() if torch.is_tensor(value)}
        metadata = model.get("_metadata", metadata)
    tensors = {}
    for name, (key, tensor) in zip(_short_names(list(named)), named.items(), strict=True):
        if tensor.is_meta or tensor.is_quantized or tensor.layout != torch.strided:
            raise InputError(f"{key} is empty, quantized or sparse. Save dense float weights.")
        tensors[name] = to_numpy(tensor)
    return State(
        tensors, metadata if isinstance(metadata, dict) else {}, attributes, notes, classes
    )


def _classes(module: Any) -> Iterator[str]:
    yield name_of(module)
    for child in filter(_is_module, module._modules.values()):
        yield from _classes(child)


def _unwrapped(module: Any) -> Any:
    while len(module._modules) == 1:
        ((name, child),) = module._modules.items()
        if name not in _WRAPPERS:
            break
        module = child
    return module


def _short_names(keys: list[str]) -> list[str]:
    """The keys less torch.compile's mark, and less the leading modules that they all share."""
    paths = [[part for part in key.split(".") if part != "_orig_mod"] for key in keys]
    owners = [path[:-1] for path in paths]
    shared = 0
    for level in zip(*owners, strict=False):
        if len(set(level)) > 1:
            break
        shared += 1
    return [".".join(path[shared:]) for path in paths]


def _choose(saved: Any) -> tuple[Any, dict[str, str]]:
    """The model among a checkpoint's entries, and a note if there was a choice."""
    found = dict(_models(saved, ""))
    usual = [key for key in _USUAL_KEYS if key in found]
    if len(found) == 1:
        return next(iter(found.values())), {}
    if usual:
        others = ", ".join(key for key in found if key != usual[0])
        return found[usual[0]], {"entry": f"Read {usual[0]}. The file also holds {others}."}
    if found:
        raise InputError(
            f"it holds several models, under {', '.join(found)}. Save one of them on its own."
        )
    if isinstance(saved, dict):
        if any(map(torch.is_tensor, saved.values())):
            return saved, {}
        held = f"a dict with the keys {', '.join(map(str, saved))}"
    else:
        held = f"a {type(saved).__name__}"
    raise InputError(
        f"it holds {held}, and no model's tensors. Give a state dict or a module; of "
        "neuraloperator's two files, the one named NAME_state_dict.pt."
    )


def _models(saved: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each module and state dict, by its path. An optimizer's state has no named tensors."""
    if _is_module(saved):
        if any(tensor.ndim > 2 for _, tensor in _walk(saved, "")):
            yield name, saved
    elif isinstance(saved, dict) and name.count("/") < 3:
        named = {key: value for key, value in saved.items() if isinstance(key, str)}
        # A checkpoint may keep a normalizer's mean at its top, but such a key has no dot.
        if any(torch.is_tensor(t) and t.ndim > 2 and "." in key for key, t in named.items()):
            yield name, saved
        else:
            for key, value in named.items():
                yield from _models(value, f"{name}/{key}" if name else key)


def _is_module(thing: Any) -> bool:
    """True of a live module and of its stand-in, which has the same attributes."""
    return isinstance(getattr(thing, "__dict__", {}).get("_modules"), dict)


def _walk(module: Any, prefix: str) -> Iterator[tuple[str, torch.Tensor]]:
    """What `state_dict` would give, which a stand-in cannot be asked for."""
    if prefix.count(".") > _DEEPEST:
        raise InputError("a module holds itself. Save model.state_dict() instead.")
    attributes = vars(module)
    own = attributes.get("_parameters", {}) | attributes.get("_buffers", {})
    for name, tensor in own.items():
        if torch.is_tensor(tensor):
            yield prefix + name, tensor
    for name, child in module._modules.items():
        if _is_module(child):
            yield from _walk(child, f"{prefix}{name}.")


def _constructor_arguments(module: Any) -> dict[str, Any]:
    """Those of the neuraloperator model in `module`, with the modes that it uses now."""
    attributes = vars(module)
    arguments = attributes.get("_init_kwargs")
    if isinstance(arguments, dict):
        return arguments | {"_active_modes": attributes.get("_n_modes")}
    for child in filter(_is_module, module._modules.values()):
        arguments = _constructor_arguments(child)
        if arguments:
            return arguments
    return {}
