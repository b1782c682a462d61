"""A vote of your own, over learners of your choice. On pandas, no JVM is started."""

from sklearn.datasets import load_digits
from sklearn.svm import SVC

import noisefilter as nf


def agree_on_another_class(ballots: nf.Ballots):
    """Stricter than consensus: the learners must all name the same other class."""
    unanimous = (ballots.predicted == ballots.predicted[:, :1]).all(axis=1)
    return unanimous & ballots.wrong[:, 0]


digits = nf.add_noise(load_digits(as_frame=True).frame, rate=0.2, label="target")
learners = [nf.RandomForest(), nf.NearestNeighbors(5), SVC()]

for vote in (nf.majority, agree_on_another_class):
    result = nf.EnsembleFilter(learners, vote=vote).run(digits, label="target")
    precision, recall, f1 = nf.evaluate(result)
    print(f"{vote.__name__}: precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}")
