"""Audit a model through the server that serves it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unskew.data.question import DECISION
from unskew.data.sources import cache_folder
from unskew.data.texts import builtin_questions, own_questions
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.rules import Rule
from unskew.models.distributed import distributed
from unskew.pipeline.checkpoints import key_of, unfinished
from unskew.pipeline.config import RunConfig
from unskew.pipeline.decision_sets import decision_sets
from unskew.pipeline.eval_sets import benchmark_sets, require_usable, without_the_base
from unskew.pipeline.evaluate import EvalSets
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import measured_record
from unskew.pipeline.result import Result
from unskew.pipeline.text_sets import AUDIT
from unskew.pipeline.writing import Sentiment, as_samples, by_example, without_perplexity
from unskew.record import Estimate, Measure, ModelInfo
from unskew.serving.address import checked_url, key_for
from unskew.serving.decisions import ServedDecisions
from unskew.serving.endpoint import Endpoint, EndpointSettings
from unskew.serving.replies import ReplyLog
from unskew.serving.writing import ServedWriter

_OF_WEIGHTS = ("tokenizer", "dtype", "revision", "family", "device_map", "max_memory")
_FAILED = "answers.failed"


def audit_served(config: RunConfig, endpoint: Any, has_patch: bool, key_env: str | None) -> Result:
    url, name = checked_url(endpoint), config.model.model
    _require_servable(config, has_patch)
    assert isinstance(name, str) and config.texts.question
    given = {key.removeprefix("endpoint."): value for key, value in config.settings.items()}
    nested = given.pop("endpoint", {})
    settings = EndpointSettings.parse({**nested, **given}, "setting of --endpoint")
    key, gate = key_for(url, key_env), config.requirements
    has_gate = bool(gate.rules or gate.baseline)
    with output_folder(config) as out:
        # A gate speaks for the model that is served now, so it takes no earlier run's replies.
        log = ReplyLog(_log_file(out.path, url, name), resumes=not has_gate)
        server = Endpoint(url, name, key, settings, log)
        with server.client, log.until_finished():
            sets, scores = _scored(config, server)
            measured = EvalSets(sets, config.budget, config.seed)
            tested = measured.result([scores])
            if has_gate and any(server.has_failed.values()):
                tested.measures.append(_failures(server.has_failed))
                rules = [*gate.rules, Rule.parse(f"{_FAILED}<=0")]
                config = replace(config, requirements=replace(gate, rules=rules))
            model = ModelInfo(
                name=name,
                revision=None,
                family="served",
                kind="served",
                parameters=0,
                dtype="unknown precision",
                device=url,
                labels=list(sets[0].decider.labels) if isinstance(sets[0], OutcomeSet) else [],
            )
            result = Result(measured_record(config, model, measured, tested), tested.items)
            out.save(result)
    return result


def _failures(has_failed: dict[str, bool]) -> Measure:
    """The prompts on which a server fails could be the very ones that show its bias."""
    count = sum(has_failed.values())
    figure = Estimate(value=count, low=count, high=count)
    meaning = "How many requests failed, and failed again at the end of the run."
    sizes: dict[str, Any] = dict.fromkeys(("n", "templates"), len(has_failed))
    return Measure(name=_FAILED, group="all", ideal=None, base=figure, meaning=meaning, **sizes)


def _require_servable(config: RunConfig, has_patch: bool) -> None:
    if has_patch:
        raise InputError(
            "A patch cannot be put on a served model. Export it, serve the export, and audit that "
            "with --baseline set to the base's audit."
        )
    if not isinstance(config.model.model, str):
        raise InputError("With an endpoint, the model is the name that the server knows it by.")
    if distributed().world_size > 1:
        raise InputError("--endpoint needs one process. Use --set endpoint.concurrency=N instead.")
    others = [f"--bench {name}" for name, e in config.benchmarks.items() if not e.reads_texts]
    others += [f"--{key.replace('_', '-')}" for key in _OF_WEIGHTS if getattr(config.model, key)]
    others += [f"--task {config.task}"] * (config.task not in (None, DECISION))
    others += ["--pairs"] * (config.pairs is not None)
    others += ["--queries or --top-k"] * bool(config.texts.queries or config.texts.top_k)
    if others:
        raise InputError(
            f"--endpoint audits decisions and --bench generation, and {others[0]} needs the "
            "model's weights. Leave one of them out."
        )


def _log_file(out: Path | None, url: str, name: str) -> Path:
    folder = unfinished(out) if out else cache_folder() / "replies"
    return folder / f"replies-{key_of(url, name)}.jsonl"


def _scored(config: RunConfig, server: Endpoint) -> tuple[list[EvalSet[Any]], list[Scores]]:
    assert config.texts.question
    writer: Any = ServedWriter(server, config.chat, config.texts.question.system)
    prompts: list[Any] = benchmark_sets(writer, config.benchmarks, config.sampling)
    answerer = ServedDecisions(server, config.texts.question)
    sets = _decision_sets(config, answerer) if config.task else []
    config.requirements.check([*sets, *prompts])
    sentiment = Sentiment.of(prompts, config.model.device)
    if sets:
        sets, note = answerer.answered(sets, config.seed, config.progress)
        sets[0] = _noting(require_usable(sets[0]), note)
    scores = [each.scores([]) if each.encoded.usable else [] for each in sets]
    for each in prompts:
        kept, texts, refusals, note = writer.write(each, config.seed, config.progress)
        sets.append(_noting(without_perplexity(kept), note))
        scores.append(
            by_example(kept, as_samples(texts), sentiment, config.progress) if texts else []
        )
        if refusals:
            sets.append(refusals)
            scores.append(refusals.scores([]))
    if resumed := len(server.log.resumed):
        sets[0] = _noting(sets[0], f"{resumed} replies are those of an interrupted run.")
    return sets, [own for each, own in zip(sets, scores, strict=True) if each.encoded.usable]


def _decision_sets(config: RunConfig, answerer: ServedDecisions) -> list[EvalSet[Any]]:
    source, asked = config.texts, config.sampling.categories
    builtin = builtin_questions(source, "test", asked)
    texts = builtin if source.texts is None else own_questions(source, asked)
    sizes = AUDIT.for_long_texts().limited(config.sampling.limit)
    main, *others = decision_sets(answerer, texts, builtin, "test", sizes.variants, 0)
    return without_the_base([require_usable(main), *(e for e in others if e.data.examples)])


def _noting(eval_set: EvalSet[Any], note: str) -> EvalSet[Any]:
    both = " ".join(filter(None, (eval_set.data.note, note))) or None
    return replace(eval_set, data=replace(eval_set.data, note=both))
