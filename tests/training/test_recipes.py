import pytest

from fpad_sdk import SettingError
from fpad_sdk.model.schema import Component
from fpad_sdk.recipes import describe_recipes, load_recipe, parse_settings


@pytest.mark.parametrize("name", describe_recipes())
def test_each_named_recipe_loads_and_survives_a_round_trip(name):
    recipe = load_recipe(name)
    assert recipe.description and load_recipe(recipe) == recipe


def test_a_file_extends_another_as_windows_saves_it(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfextends = "default"\r\nsteps = 7\r\n[augmentation]\r\nnoise = 1\r\n')
    recipe, default = load_recipe(path), load_recipe("default")
    assert (recipe.steps, recipe.augmentation.noise) == (7, 1)
    assert (recipe.pooling, recipe.augmentation.gamma) == (default.pooling, default.augmentation.gamma)


def test_settings_reach_nested_keys_and_another_plugin_starts_clean():
    settings = parse_settings(["encoder.settings.name=resnet18", "steps = 5", "objective=false"])
    recipe = load_recipe("arl", settings)
    assert (recipe.encoder.settings["name"], recipe.steps, recipe.objective) == ("resnet18", 5, None)
    assert load_recipe("arl", {"encoder.id": "ridgenet"}).encoder == Component("ridgenet")


@pytest.mark.parametrize(
    ("key", "value"),
    [("stpes", 5), ("steps", -1), ("steps", 0.5), ("cross_validate", "false"), ("pooling", "max"), ("encoder", "timm")],
)
def test_a_wrong_key_or_value_is_named(key, value):
    with pytest.raises(SettingError, match=key):
        load_recipe("default", {key: value})


def test_a_setting_that_no_model_file_could_hold_is_refused_at_once():
    assert load_recipe("default", {"extractor.settings.count": 24}).extractor.settings["count"] == 24
    with pytest.raises(SettingError, match="plain numbers"):
        load_recipe("default", {"extractor.settings.count": {24}})


def test_a_missing_broken_or_circular_recipe_is_named(tmp_path):
    with pytest.raises(SettingError, match=r"one of: .*default"):
        load_recipe("defualt")
    path = tmp_path / "mine.toml"
    for text, message in (
        ("", "is empty"),
        ("steps = ", "not valid TOML"),
        ('extends = "mine.toml"', "extends itself"),
    ):
        path.write_text(text)
        with pytest.raises(SettingError, match=message):
            load_recipe(path)
