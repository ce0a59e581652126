"""What must hold of every decline's reasons, worked out apart from the code that gives them."""

import numpy as np

from loanscore.schema.fields import NumberField


def assert_reasons_are_true(decider, sheet):
    """`sheet` has the applicants. It returns how many reasons called a value high or low."""
    schema, model = decider.version.schema, decider.model
    parsed = decider.schema.parse(sheet)
    decisions = decider.explain(parsed._replace(inputs=parsed.inputs.to_pylist()))
    answers = decisions.records()
    X = decisions.judgement.assessment.X
    approved = X[[answer.get("decision") == "approve" for answer in answers]]
    claims = 0
    for row, answer in enumerate(answers):
        if answer.get("decision") != "decline":
            continue
        texts = [reason["text"] for reason in answer["reasons"]]
        assert texts, answer
        assert len(set(texts)) == len(texts), texts
        assert not any("{value}" in text for text in texts)
        if answer["probability"] >= answer["cutoff"]:
            assert "OVER_LIMIT" not in [reason["code"] for reason in answer["reasons"]]
            _assert_principal(answer)
        for reason in answer["reasons"]:
            side = {"HIGH": 1, "LOW": -1}.get(reason["code"].rpartition("_")[2])
            if side:
                column = schema.names.index(reason["features"][0])
                amounts = _amounts(approved[:, column], schema.fields[column])
                _assert_beyond_the_median(X[row, column], side, amounts, reason)
                better = np.tile(X[row], (99, 1))
                better[:, column] = np.percentile(amounts, range(1, 100), method="lower")
                is_better = side * better[:, column] < side * X[row, column]
                assert model.raw(better[is_better]).min() < model.raw(X[row : row + 1])[0], reason
                claims += 1
    return claims


def _amounts(values, field):
    codes = field.reading.codes if isinstance(field, NumberField) else ()
    return values[~np.isnan(values) & ~np.isin(values, codes)]


def _assert_beyond_the_median(value, side, amounts, reason):
    assert side * (value - np.median(amounts)) > 0, (reason, value, np.median(amounts))


def _assert_principal(answer):
    """No large loss is left out, and no trifle is given."""
    losses = {part["feature"]: max(-part["points"], 0) for part in answer["contributions"]}
    if max(losses.values()) < 2:
        return
    fired = answer.get("rules", [])
    own = [reason for reason in answer["reasons"] if reason["code"] not in fired]
    costs = [sum(losses[name] for name in reason["features"]) for reason in own]
    assert costs == sorted(costs, reverse=True), answer
    assert all(cost >= min(max(2, costs[0] / 10), 5) for cost in costs), answer
    named = {name for reason in answer["reasons"] for name in reason["features"]}
    largest_left_out = max((loss for name, loss in losses.items() if name not in named), default=0)
    if len(answer["reasons"]) < 4:
        assert largest_left_out < 5, answer
    elif costs:
        assert largest_left_out <= costs[-1], answer
