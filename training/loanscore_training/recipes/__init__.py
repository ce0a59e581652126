"""The kinds of model. Each is one recipe, and is listed here after the recipes that it needs."""

from loanscore_training.recipes.blend import Blend
from loanscore_training.recipes.boosted import Boosted, Inferred, Smoothed, Unbound, Uninferred
from loanscore_training.recipes.forest import Forest
from loanscore_training.recipes.hybrid import Hybrid
from loanscore_training.recipes.knn import Knn, Wfvann
from loanscore_training.recipes.recipe import Recipe
from loanscore_training.recipes.scorecard import Scorecard
from loanscore_training.recipes.wide_forest import WideForest

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe()
    for recipe in (
        Knn,
        Wfvann,
        Forest,
        Hybrid,
        Boosted,
        Scorecard,
        Smoothed,
        Unbound,
        Inferred,
        Uninferred,
        WideForest,
        Blend,
    )
}
