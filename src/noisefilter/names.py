"""The columns that this library adds to the user's data."""

from typing import Any, NamedTuple

TRUE_LABEL = "true_label"


class Verdict(NamedTuple):
    """What a filter says of one row. In a table these are three columns."""

    is_noise: bool
    noise_score: float | None
    suggested_label: Any


class Prediction(NamedTuple):
    prediction: Any
    probability: list[float] | None


OUR_COLUMNS = {TRUE_LABEL, *Verdict._fields, *Prediction._fields}

ROW_KEY, CHECKED_LABEL, CHANCE = "row_key", "checked_label", "chance_of_pick"
BEST_OTHER, OPINIONS, SIMILAR = "best_other_label", "learners_say", "similar_rows"
