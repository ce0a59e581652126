"""Every model is one recipe, listed here after those that it needs."""

from training.recipes.blend import Blend
from training.recipes.boosted import Boosted, Smoothed
from training.recipes.forest import Forest
from training.recipes.hybrid import Hybrid
from training.recipes.knn import Knn, Wfvann
from training.recipes.recipe import Recipe
from training.recipes.scorecard import Scorecard
from training.recipes.wide_forest import WideForest

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe()
    for recipe in (Knn, Wfvann, Forest, Hybrid, Boosted, Scorecard, Smoothed, WideForest, Blend)
}
