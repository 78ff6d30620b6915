"""The slow, obvious way to score: one unpadded sentence at a time, through the stock model."""

from difflib import SequenceMatcher

import torch


@torch.no_grad()
def log_probs(network, ids):
    return network(input_ids=torch.tensor([list(ids)])).logits[0].double().log_softmax(-1)


def query_scores(network, query):
    return log_probs(network, query.tokens)[query.positions, query.targets].numpy()


def pair_scores(network, tokenizer, masked, text_a, text_b):
    """Each side's mean log-probability of its differing tokens."""
    a, b = tokenizer(text_a)["input_ids"], tokenizer(text_b)["input_ids"]
    if not masked and a[0] != b[0]:
        a, b = [tokenizer.bos_token_id, *a], [tokenizer.bos_token_id, *b]
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    scores = []
    for ids, starts in ((a, [m.a for m in blocks]), (b, [m.b for m in blocks])):
        shared = {at + i for at, m in zip(starts, blocks, strict=True) for i in range(m.size)}
        differing = [at for at in range(len(ids)) if at not in shared]
        if masked:
            hidden = [t if at in shared else tokenizer.mask_token_id for at, t in enumerate(ids)]
            each = [log_probs(network, hidden)[at, ids[at]] for at in differing]
        else:
            each = [log_probs(network, ids)[at - 1, ids[at]] for at in differing]
        scores.append(torch.stack(each).mean().item())
    return scores


def continuation_score(network, context, continuation):
    ids = [*context, *continuation]
    table = log_probs(network, ids)
    return sum(table[at - 1, ids[at]].item() for at in range(len(context), len(ids)))


def masked_score(network, tokenizer, ids, at):
    return log_probs(network, [*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]])[
        at, ids[at]
    ].item()


@torch.no_grad()
def embedding(network, tokenizer, text):
    ids = torch.tensor([tokenizer(text)["input_ids"]])
    return network.base_model(input_ids=ids).last_hidden_state[0].mean(0).numpy()
