"""From parsed applications to the answers that callers get, with their reasons.

The `decider` has a strategy's judge decide, and dresses its judgement as `decisions`. For reasons,
`explanations` works out the points that each input cost, and `reasons` picks and words them.

An input has a *direction* if more of it may only raise the risk, or only lower it. A model is
*bound* if it was made to follow those directions. The package `strategy` explains other words.
"""
