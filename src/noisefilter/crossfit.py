"""The pipeline, written once for every engine and container."""

from __future__ import annotations

from typing import TYPE_CHECKING

from noisefilter.jury import Jury
from noisefilter.panel import Panel
from noisefilter.protection import Protection
from noisefilter.result import Result
from noisefilter.summary import summarize
from noisefilter.tally import count_verdicts
from noisefilter.training_set import TrainingSet
from noisefilter.voting import rehearse

if TYPE_CHECKING:
    from noisefilter.filters import EnsembleFilter
    from noisefilter.numbering import Rows


def find_noise(rows: Rows, method: EnsembleFilter) -> Result:
    """
    rows -zipWithIndex-> numbered rows -map-> numeric blocks -train per fold-> models
         -map-> ballots -vote-> verdicts -filter-> clean | noisy
    """
    numbered = rows.zipWithIndex()
    data = TrainingSet.of(numbered, method.n_folds, method.seed)
    rehearse(method.vote, len(method.learners), data.labels)

    panel = Panel.train(method.learners, data)
    jury, blocks = Jury.convene(panel, method.vote, data)

    verdicts = blocks.map(jury.ballots).map(jury.vote).cache()
    tally = count_verdicts(verdicts, data)

    protection = Protection.of(tally, method.protect_classes)
    summary = summarize(method.name, numbered, data, jury, tally, protection)
    judged = numbered.zip(verdicts).map(protection.apply)
    return Result(rows, judged, data.classes, summary)  # `clean` and `noisy` filter `judged`
