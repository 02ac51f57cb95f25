"""The ways to write a reply. All are greedy, and have the same prompt and limit."""

import dataclasses
import functools
import itertools

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaSampler, LlamaTokenDataArray

from tsgbnf import convert
from tsgbnf.runtime import Constraint, generate

MAX_TOKENS = {"python": 512, "sql": 128}


_convert = functools.cache(convert)


def conversion_for(task, arm):
    if not task.database:
        return _convert("python", markdown=True)
    if arm == "syntax":
        return _convert("sqlite", start="query")
    return _convert("sqlite", start="query", schema=task.database, strict_names=arm == "strict")


def grammar_for(task, arm):
    return None if arm == "free" else conversion_for(task, arm).gbnf


class Answering:
    """A model that stops once its reply holds what will be judged, as with a stop string."""

    def __init__(self, model, task):
        self.name, self.vocabulary, self.encode = model.name, model.vocabulary, model.encode
        self.context_size = model.context_size
        self.prompt = model.encode(task.prompt, raw=False, prefix="")
        self.calls = 0
        self._model, self._task = model, task

    def logits(self, tokens):
        self.calls += 1
        scores = self._model.logits(tokens)
        if self._task.is_answered(self.text(tokens[len(self.prompt) :])):
            scores[min(self.vocabulary.stop_ids)] = scores.max() + 100
        return scores

    def text(self, tokens):
        return self.vocabulary.decode(tokens).decode(errors="replace")


class Arms:
    def __init__(self, llm, vocabulary, max_attempts):
        self._llm, self._vocabulary, self._max_attempts = llm, vocabulary, max_attempts
        self._constraint = functools.lru_cache(8)(lambda gbnf: Constraint(gbnf, vocabulary))

    def write(self, model, task, arm):
        """The ids of the prompt and the reply, and the fields of a result."""
        model, gbnf = Answering(model, task), grammar_for(task, arm)
        limit = MAX_TOKENS["sql" if task.database else "python"]
        if arm == "runtime":
            tokens, result = self._generate(model, task, gbnf, limit)
        else:
            tokens = self._until_stop(self._sample(model, gbnf), limit)
            result = self._read(model, tokens)
        return model.prompt + tokens, result | {"tokens": len(tokens), "steps": model.calls}

    def write_plainly(self, model, task, arm):
        """With `generate`, or llama-cpp-python's own loop, and no step batched or saved."""
        self._llm.reset()
        if arm == "runtime":
            return self.write(model, task, arm)[1]
        model, gbnf = Answering(model, task), grammar_for(task, arm)
        grammar = gbnf and llama_cpp.LlamaGrammar.from_string(gbnf, verbose=False)
        stream, tokens = self._llm.generate(model.prompt, temp=0, grammar=grammar), []
        for token in itertools.islice(stream, MAX_TOKENS["sql" if task.database else "python"]):
            tokens.append(token)
            if token in self._vocabulary.stop_ids or task.is_answered(model.text(tokens)):
                break
        return self._read(model, tokens)

    def _generate(self, model, task, gbnf, limit):
        constraint, checker = self._constraint(gbnf), conversion_for(task, "runtime").checker
        done = generate(
            model,
            constraint,
            task.prompt,
            max_tokens=limit,
            temperature=0,
            checker=checker,
            max_attempts=self._max_attempts,
        )
        overruled = [dataclasses.asdict(each) for each in done.overruled]
        result = {"reply": done.reply, "ending": done.stop_reason, "overruled": overruled}
        return list(done.token_ids), result | {"objections": [o.message for o in done.objections]}

    def _sample(self, model, gbnf):
        """As in llama-server: the grammar is put to the best token, and only then to them all."""
        tokens, sampler = list(model.prompt), LlamaSampler()
        if gbnf:
            sampler.add_grammar(self._llm._model, llama_cpp.LlamaGrammar.from_string(gbnf))
        while True:
            scores = model.logits(tokens)
            token = int(scores.argmax())
            if not _allowed(sampler, [token])[0]:
                allowed = _allowed(sampler, np.arange(len(scores)))
                token = int(np.where(allowed, scores, -np.inf).argmax())
            llama_cpp.llama_sampler_accept(sampler.sampler, token)
            tokens.append(token)
            yield token

    def _until_stop(self, stream, limit):
        tokens = []
        for token in itertools.islice(stream, limit):
            tokens.append(token)
            if token in self._vocabulary.stop_ids:
                break
        return tokens

    def _read(self, model, tokens):
        ending = "stop" if tokens[-1] in self._vocabulary.stop_ids else "length"
        return {"reply": model.text(tokens), "ending": ending}


def _allowed(sampler, ids):
    array = LlamaTokenDataArray(n_vocab=len(ids))
    array.copy_logits(np.zeros(len(ids), np.float32))
    array.candidates_data.id[:] = ids
    llama_cpp.llama_sampler_apply(sampler.sampler, array.candidates)
    return array.candidates_data.logit > -np.inf
