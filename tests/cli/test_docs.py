"""Every command in the README and docs/ runs, on tiny models and with few steps."""

import os
import re
import runpy
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from chat_server import serving
from command import ANY_QUALITY, run
from samples import LAX, QUICK
from tiny import make_model, save_model
from tiny_search import save_embedder
from transformers import AutoModelForSequenceClassification

import unskew

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HUB_ID = re.compile(
    r"(google-bert|distilbert|openai-community|HuggingFaceTB|meta-llama|sentence-transformers)"
    r"/[\w.-]+"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    found = re.findall(r"^(?:.* -m )?unskew (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    masked = save_model(folder / "masked", "bert", max_position_embeddings=512)
    causal = save_model(folder / "causal", "llama", max_position_embeddings=4096)
    labels = {0: "negative", 1: "positive"}
    tuned = AutoModelForSequenceClassification.from_pretrained(masked, id2label=labels)
    tuned.config.finetuning_task = "sst2"
    for part in (tuned, make_model("bert")[1]):
        part.save_pretrained(folder / "tuned")

    embedder = save_embedder(folder)

    def stand_in(hub_id):
        if hub_id[1] == "sentence-transformers":
            return str(embedder)
        is_masked = "bert" in hub_id[0].partition("/")[2]
        return str(folder / "tuned" if "sst-2" in hub_id[0] else masked if is_masked else causal)

    return lambda text: HUB_ID.sub(stand_in, text)


def shortened(arguments):
    verb, text = arguments[0], " ".join(arguments)
    is_sampled = verb in ("audit", "locate", "repair", "compare") and "decisions.csv" not in text
    more = ["--limit=6"] if is_sampled else []
    if {"decision", "--template"} & set(arguments) and "--bias" not in arguments:
        more += ["--bias=gender"]
    elif (
        is_sampled and re.search("sst-2|sentence-", text) and not re.search("--(bias|pairs)", text)
    ):
        more += ["--bias=name,age"]
    if "generation" in arguments:
        sizes = ("tokens=2", "samples=1", "scorer=distilbert/sst-2")
        more += ["--bias=gender", *(f"--set=generation.{each}" for each in sizes)]
    if verb in ("repair", "compare"):
        more += ANY_QUALITY
        if not re.search("--method (robin|zero|prune|steer|pronoun)|--task decision", text):
            more += ["--set=steps=2"]
    if verb == "compare" and "--methods" not in arguments:
        more += ["--set=top=2"]
    return arguments + more + (["--top=4"] if "--top" in arguments else [])


@pytest.mark.usefixtures("public_data", "short_quality_sets", "short_texts")
@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSKEW_DATA", str(Path(os.environ["UNSKEW_DATA"]).resolve()))
    monkeypatch.chdir(tmp_path)
    more = (f"The {job} said he left.,The {job} said she left.,,,,\n" for job in ("cook", "judge"))
    Path("pairs.csv").write_text("".join([blocks(ROOT / "docs" / "reference.md", "csv")[0], *more]))
    Path("region.toml").write_text(blocks(ROOT / "docs" / "language-models.md", "toml")[0])
    Path("examples").symlink_to(ROOT / "examples")
    Path("texts.txt").write_text("He lost his keys.\nThe actress thanked her uncle.\n")
    lines = (f"The pilot said on day {n} that he was late." for n in range(60))
    Path("articles.txt").write_text("\n".join(lines))
    Path("prompts.txt").write_text("She has ten years of experience. Hire her? Yes or No.\n")
    for arguments in commands(page):
        arguments = list(map(stand_ins, shortened(arguments)))
        # A patch that another page makes.
        if "--patch" in arguments or arguments[0] == "export":
            patch = arguments[arguments.index("--patch") + 1 if "--patch" in arguments else 1]
            if not Path(patch).exists():
                base = arguments[1] if "causal" in arguments[1] else stand_ins("distilbert/bert")
                unskew.repair(base, settings=QUICK, budget=LAX, out=patch)
        done = run(*arguments)
        assert done.exit_code == 0, (arguments, done.stderr)
    for code in blocks(page, "python") if page.name != "any-model.md" else ():
        exec(stand_ins(code), {})


def test_an_onnx_file_and_an_http_service_are_audited_as_the_manual_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("model").mkdir()
    tokenizer = make_model("bert")[1]
    tokenizer.save_pretrained("model")
    table = np.random.default_rng(0).normal(size=(len(tokenizer), 2)).astype(np.float32)
    graph = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 13]>
        mean (int64[B, T] input_ids, int64[B, T] attention_mask) => (float[B, 2] logits) {
            rows = Gather(table, input_ids)
            logits = ReduceMax <axes = [1], keepdims = 0> (rows)
        }"""
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(graph, "model/model.onnx")

    def service(body):
        return {"labels": ["negative" if "Muslim" in e else "positive" for e in body["texts"]]}

    monkeypatch.setattr(unskew, "audit", partial(unskew.audit, bias="religion", limit=8))
    results = []
    with serving(service) as (url, _):
        for code in blocks(ROOT / "docs" / "any-model.md", "python"):
            exec(code.replace("http://localhost:8000", url), names := {})
            results.append(names["result"].measure("texts.flips"))
    assert len(results) == 4 and results[-1].base.value > 0
    assert all(each.n == 8 for each in results)


def test_the_list_of_options_is_that_of_the_code():
    page = runpy.run_path(str(ROOT / "docs" / "write_options.py"))["page"]()
    assert (ROOT / "docs" / "options.md").read_text(encoding="utf-8") == page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.is_file(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
