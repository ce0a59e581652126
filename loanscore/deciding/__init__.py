"""From parsed applications to the answers that callers get, with their reasons.

The `decider` has a strategy's judge decide, and dresses its judgement as `decisions`. For reasons,
`explanations` works out the points that each input cost, and `reasons` picks and words them.
"""
