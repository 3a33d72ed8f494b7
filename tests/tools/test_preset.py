import re
import sys
import tomllib

import numpy as np
import soundfile

import rtvq
from tools.preset import __main__ as tool
from tools.preset.tables import RECIPE, designed_tables, predictor_tables


def test_the_shipped_preset_has_the_recipes_tables():
    recipe, shipped = tomllib.loads(RECIPE.read_text()), rtvq.Preset.default()
    assert (
        rtvq.Preset(dict(shipped) | designed_tables() | predictor_tables(recipe["predictor"]))
        == shipped
    )
    assert [row[row > 0].tolist() for row in shipped["widths"][4:]] == recipe["widths"]


def test_the_tool_is_seeded_and_frees_the_angles_last(tmp_path, music, monkeypatch, snr):
    pcm = music(96_000, 1)
    soundfile.write(tmp_path / "sound.wav", pcm, 48_000)

    def build(**changes):
        recipe = RECIPE.read_text()
        for name, value in ({"rounds": 4, "excerpts": 3, "white_vectors": 300} | changes).items():
            recipe = re.sub(rf"(?m)^{name} = \d+", f"{name} = {value}", recipe)
        (tmp_path / "recipe.toml").write_text(recipe)
        paths = [tmp_path, "--recipe", tmp_path / "recipe.toml", "--output", tmp_path / "out.npz"]
        monkeypatch.setattr(sys, "argv", ["preset", *map(str, paths), "--frame-bytes", "12"])
        tool.main()
        return rtvq.Preset.load(tmp_path / "out.npz")

    still, freed = build(still_rounds=4), build(still_rounds=2)
    assert not still["turns"][..., 1].any()
    assert 0 < np.abs(freed.stages(12)[0].turns[..., 1]).mean() < 0.3
    assert build(still_rounds=2) == freed
    fmt = rtvq.Format(preset=freed)
    assert snr(pcm, rtvq.Decoder(fmt).decode(rtvq.Encoder(fmt).encode(pcm))) > 25
