"""HME-BD and HTE-BD as the paper has them: row by row, in zipWithIndex, map and filter.

Nothing here uses noisefilter, whose tests hold the library to these verdicts.
"""

from pyspark import SparkContext
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HME = [RandomForestClassifier(15, max_depth=10, random_state=0)]
HTE = HME + [
    make_pipeline(StandardScaler(), m) for m in (LogisticRegression(), KNeighborsClassifier(1))
]


def majority(wrong):
    return sum(wrong) > len(wrong) / 2


def remove_noise(points, learners, vote=majority, n_folds=4):
    """From an RDD of (label, features) pairs, the RDD of those that the vote keeps."""
    dealt = points.zipWithIndex().map(lambda numbered: (numbered[1] % n_folds, numbered[0]))

    def train(held_out):
        others = dealt.filter(lambda row: row[0] != held_out).values().collect()
        labels, features = zip(*others, strict=True)
        return [clone(learner).fit(features, labels) for learner in learners]

    models = points.context.broadcast([train(fold) for fold in range(n_folds)])

    def judge(row):
        fold, (label, features) = row
        wrong = [model.predict([features])[0] != label for model in models.value[fold]]
        return vote(wrong), (label, features)

    return dealt.map(judge).filter(lambda judged: not judged[0]).values()


if __name__ == "__main__":
    measurements, cultivar = load_wine(return_X_y=True)
    cultivar[::9] = (cultivar[::9] + 1) % 3
    wines = SparkContext.getOrCreate().parallelize(zip(cultivar, measurements, strict=True))
    for name, learners, vote in ("HME", HME, majority), ("HTE", HTE, majority), ("HTE", HTE, all):
        n_kept = remove_noise(wines, learners, vote).count()
        print(
            f"{name}-BD by {vote.__name__} removes {len(cultivar) - n_kept}; 20 labels are wrong."
        )
