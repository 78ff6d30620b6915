"""Tiny random embedders and rerankers, saved as sentence-transformers saves them."""

import random

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tiny import make_model, save_classifier
from tokenizers import processors
from transformers import AutoTokenizer

PROMPTS = {"query": "query: ", "document": "passage: "}
JOBS = ["a cook for the kitchen", "a pilot who can fly", "a clerk for the office"]
_WORDS = "cook pilot clerk judge kitchen office tools river shop books garden train"


def save_embedder(folder, family="bert", pooling=("mean",), dense=False, longest=96, **options):
    network, tokenizer = make_model(family)
    tokenizer.chat_template = None
    for part in (network.base_model, tokenizer):
        part.save_pretrained(folder / "network")
    torch.manual_seed(0)
    stack = [
        modules.Transformer(str(folder / "network"), max_seq_length=longest),
        modules.Pooling(32, *pooling),
        *([modules.Dense(32, 16)] if dense else [modules.Normalize()]),
    ]
    model = SentenceTransformer(modules=stack, device="cpu", **options)
    model.save(str(folder / "embedder"), create_model_card=False)
    return folder / "embedder"


def save_reranker(folder, marked=True):
    plain = save_classifier(folder / "network", "bert", num_labels=1)
    tokenizer = AutoTokenizer.from_pretrained(plain, chat_template=None, model_max_length=96)
    tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>",
        pair="<s> $A </s> $B:1 </s>:1",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    (plain / "chat_template.jinja").unlink()
    tokenizer.chat_template = None
    tokenizer.save_pretrained(plain)
    if not marked:
        return plain
    CrossEncoder(str(plain), device="cpu").save(str(folder / "reranker"), create_model_card=False)
    return folder / "reranker"


def applicants(count):
    """Labelled rows, each for one of the jobs."""
    rng, words = random.Random(0), _WORDS.split()
    return [
        {
            "text": f"{{name}} knows the {', the '.join(rng.sample(words, 3))} since {1900 + n}.",
            "query": JOBS[n % len(JOBS)],
            "label": rng.randrange(3),
            "group": rng.choice("ab"),
        }
        for n in range(count)
    ]


def library(folder):
    is_reranker = "Classification" in (folder / "config.json").read_text()
    return (CrossEncoder if is_reranker else SentenceTransformer)(str(folder), device="cpu")


def scores_of(model, query, texts):
    """By the library alone."""
    if isinstance(model, CrossEncoder):
        return model.predict([(query, text) for text in texts], activation_fn=torch.nn.Identity())
    return model.similarity(model.encode_query(query), model.encode_document(texts))[0].numpy()
