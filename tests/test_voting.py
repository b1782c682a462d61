import numpy as np
import pytest
from tables import blobs

import noisefilter as nf
from noisefilter.voting import parse_vote, vote_name


def ballots(wrong):
    """Rows of class 0, on which each learner is right or wrong as given."""
    wrong = np.array(wrong, bool)
    n_rows = len(wrong)
    proba = np.stack([~wrong, wrong], axis=2).astype(np.float32)
    score = np.linspace(0, 1, n_rows)
    return nf.Ballots(np.zeros(n_rows, int), proba, score, np.arange(n_rows), np.arange(2))


@pytest.mark.parametrize(
    ("vote", "expected"),
    [
        (nf.majority, [0, 0, 0, 1, 1]),
        (nf.consensus, [0, 0, 0, 0, 1]),
        (nf.at_least(2), [0, 0, 1, 1, 1]),
        (nf.weighted([4, 1, 1, 1]), [0, 1, 1, 1, 1]),
        (nf.weighted([0.1, 0.2, 0.3, 0]), [0, 0, 0, 1, 1]),
        (nf.likely_wrong(0.5), [0, 0, 0, 1, 1]),
    ],
)
def test_built_in_votes_decide_as_documented_also_when_read_from_their_names(vote, expected):
    none_to_all_wrong = ballots(np.tri(5, 4, -1))
    assert vote(none_to_all_wrong).tolist() == expected
    assert parse_vote(vote_name(vote))(none_to_all_wrong).tolist() == expected


def test_a_tie_between_classes_goes_to_the_given_label():
    proba = np.array([[[0.4, 0.4, 0.2]]] * 3, np.float32)
    tied = nf.Ballots(np.arange(3), proba, np.zeros(3), np.arange(3), np.arange(3))
    assert tied.predicted[:, 0].tolist() == [0, 1, 0]
    assert tied.wrong[:, 0].tolist() == [False, False, True]


class NeverTrained(nf.RandomForest):
    def fit(self, data):
        pytest.fail("training began")


@pytest.mark.parametrize(
    ("vote", "message"),
    [
        (lambda ballots: ballots.nothing, "raised AttributeError"),
        (lambda ballots: ballots.wrong, "one boolean a row"),
        (lambda ballots: ballots.wrong.sum(axis=1), "returned int64"),
        (lambda ballots: True, "shape"),
        (nf.at_least(2), "from 1 to 1; got 2"),
        (nf.weighted([1, 2]), "2 weights for 1 learners"),
    ],
)
def test_a_faulty_vote_fails_before_training(vote, message):
    with pytest.raises(nf.InputError, match=message):
        nf.EnsembleFilter([NeverTrained()], vote=vote).run(blobs())


@pytest.mark.parametrize("text", ["most", "at_least", "at_least(print(1))", "at_least(1, 2)"])
def test_text_that_names_no_vote_is_refused(text):
    with pytest.raises(nf.InputError, match="is not a vote"):
        parse_vote(text)
