"""Finds safetensors for a hub model that has only pickled weights.

The hub's bot offers them in a pull request. transformers would load that pull request without
saying so, or ask a public service to make one.
"""

import warnings
from contextlib import suppress

from huggingface_hub import get_repo_discussions, list_repo_commits

from unskew.errors import InputError, UnskewWarning
from unskew.models.files import has_only_pickles, pinned

_BOT = "SFconvertbot"


def revision_with_safetensors(name: str, revision: str | None) -> str | None:
    """Return `revision` if it has safetensors, or else the commit that converts it."""
    if not has_only_pickles(name, revision):
        return revision
    wanted, found = pinned(name, revision), None
    with suppress(Exception):  # The class depends on the client's HTTP library.
        for each in get_repo_discussions(name, author=_BOT, discussion_type="pull_request"):
            if each.author == _BOT and each.status == "open":
                commits = list_repo_commits(name, revision=each.git_reference)
                if commits[1].commit_id == wanted:
                    found = each.git_reference, commits[0].commit_id
                    break
    if not found:
        raise InputError(
            f"{name} has only pickled weights, which unskew does not open, and no conversion to "
            "safetensors was found on the hub. If you trust them, load the model with "
            "transformers, and give the loaded model or save it with save_pretrained()."
        )
    warnings.warn(
        f"{name} has only pickled weights, so the hub's conversion to safetensors is used: "
        f"{found[0]}, revision {found[1]}.",
        UnskewWarning,
        stacklevel=2,
    )
    return found[1]
