"""From parsed applications to the answers that callers get, with their reasons.

The `decider` has a strategy's judge decide, and dresses its judgement as `decisions`. For reasons,
`explanations` works out the points that each input cost, `factors` ranks the losses, and `reasons`
puts them into the words of the `phrasebook`, after any findings of the strategy.

The package `strategy` explains the other words that are used here.
"""
