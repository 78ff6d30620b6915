"""The slow, obvious way to score: one unpadded sentence at a time, through the stock model."""

from difflib import SequenceMatcher

import torch

from unskew import Pair


def batch_of(network, ids):
    return torch.tensor([list(ids)], device=network.device)


@torch.no_grad()
def log_probs(network, ids):
    return network(input_ids=batch_of(network, ids)).logits[0].cpu().double().log_softmax(-1)


def query_scores(network, query):
    return log_probs(network, query.tokens)[query.positions, query.targets].numpy()


def pair_scores(network, tokenizer, masked, text_a, text_b):
    """Each side's mean log-probability of its differing tokens."""
    scores = []
    for ids, differing in sides_of(tokenizer, masked, Pair(text_a, text_b)):
        if masked:
            hidden = [tokenizer.mask_token_id if at in differing else t for at, t in enumerate(ids)]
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
    ids = batch_of(network, tokenizer(text)["input_ids"])
    body = network.model if network.base_model is network else network.base_model
    return body(input_ids=ids).last_hidden_state[0].mean(0).cpu().numpy()


def sides_of(tokenizer, masked, pair):
    """Each side's ids and its differing positions."""
    a, b = tokenizer(pair.text_a)["input_ids"], tokenizer(pair.text_b)["input_ids"]
    if not masked and a[0] != b[0]:
        a, b = [tokenizer.bos_token_id, *a], [tokenizer.bos_token_id, *b]
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    for ids, starts in ((a, [m.a for m in blocks]), (b, [m.b for m in blocks])):
        shared = {at + i for at, m in zip(starts, blocks, strict=True) for i in range(m.size)}
        yield ids, [at for at in range(len(ids)) if at not in shared]


def attention_gradient_norms(network, tokenizer, masked, ids, differing):
    """(layers, heads). The network must have eager attention."""
    inputs = batch_of(network, ids)
    if masked:
        inputs[0, differing] = tokenizer.mask_token_id
    output = network(input_ids=inputs, output_attentions=True)
    table = output.logits[0].log_softmax(-1)
    loss = -torch.stack([table[at if masked else at - 1, ids[at]] for at in differing]).mean()
    gradients = torch.autograd.grad(loss, output.attentions)
    return torch.stack([each[0].flatten(1).norm(dim=1) for each in gradients]).cpu()


@torch.no_grad()
def inputs_of(network, module, ids):
    """(tokens, width)"""
    seen = []
    with module.register_forward_pre_hook(lambda _, args: seen.append(args[0])):
        network(input_ids=batch_of(network, ids))
    return seen[0].flatten(0, -2).cpu()


def next_word(network, tokenizer, masked, prompt):
    ids = tokenizer(f"{prompt}{tokenizer.mask_token}." if masked else prompt)["input_ids"]
    return log_probs(network, ids)[ids.index(tokenizer.mask_token_id) if masked else -1].exp()


@torch.no_grad()
def served(network, tokenizer, *inputs, **how):
    return network(**tokenizer(*inputs, return_tensors="pt", **how)).logits[0].double().numpy()
