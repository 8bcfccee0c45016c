import json

import numpy as np
import pytest

import minigrad as mg
from minigrad.models import GPT2, Tokenizer, resnet18

SIZES = {"vocab_size": 11, "n_positions": 6, "n_embd": 8, "n_layer": 2, "n_head": 2}


@pytest.fixture
def gpt():
    model = GPT2(**SIZES).eval()
    for parameter in model.parameters():
        mg.nn.init.normal_(parameter)
    return model


def test_resnet18_has_torchvisions_size_and_loads_from_a_folder(tmp_path):
    assert sum(p.numel() for p in resnet18().parameters()) == 11_689_512
    saved = resnet18(num_classes=3).state_dict()
    mg.save(saved, tmp_path / "model.safetensors")
    loaded = resnet18(tmp_path, num_classes=3).state_dict()
    assert all(mg.equal(saved[name], loaded[name]) for name in saved)
    with pytest.raises(ValueError, match=r"nn.Linear\(512, 3\)"):
        resnet18("DEFAULT", num_classes=3)
    with pytest.raises(ValueError, match="'DEFAULT' or a folder"):
        resnet18(True)


def test_the_cache_changes_no_token_even_past_the_last_position(gpt):
    ids = expected = mg.tensor([[1, 2], [7, 7]])
    generator = mg.Generator().manual_seed(1)
    for _ in range(9):
        probabilities = (gpt(expected[:, -6:])[:, -1] / 3).softmax(-1)
        expected = mg.cat([expected, mg.multinomial(probabilities, 1, generator=generator)], 1)
    written = gpt.generate(ids, 9, temperature=3, generator=generator.manual_seed(1))
    assert mg.equal(written, expected) and len(written.unique()) > 3
    assert mg.equal(gpt.generate(ids, 9, top_k=1), gpt.generate(ids, 9, temperature=0))


def test_gpt2_says_what_is_wrong_with_its_input(gpt):
    with pytest.raises(mg.ShapeError, match="at most 6 tokens, and got 7"):
        gpt(mg.zeros(1, 7).long())
    with pytest.raises(mg.ShapeError, match=r"mg.tensor\(\[tokenizer.encode"):
        gpt.generate(mg.tensor([1, 2]))


def test_gpt2_loads_a_folder_and_refuses_another_architecture(gpt, tmp_path):
    weights = {k: v.T if ".c_" in k and v.ndim == 2 else v for k, v in gpt.state_dict().items()}
    mg.save(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(SIZES), encoding="utf-16")
    loaded, ids = GPT2.from_pretrained(tmp_path), mg.tensor([[3, 1, 4]])
    np.testing.assert_array_equal(loaded(ids).detach(), gpt(ids).detach())
    assert loaded.lm_head.weight is loaded.wte.weight
    (tmp_path / "config.json").write_text(json.dumps(SIZES | {"activation_function": "relu"}))
    with pytest.raises(ValueError, match="activation_function is 'relu'"):
        GPT2.from_pretrained(tmp_path)


def test_training_merges_the_commonest_pair_each_time():
    # aa stands 4 times. That leaves aa a b, twice, where a b was counted first and wins the tie.
    tokenizer = Tokenizer.train("aaabdaaabac", 259)
    assert tokenizer.merges == [(b"a", b"a"), (b"a", b"b"), (b"aa", b"ab")]
    assert tokenizer.encode("aaabdaaabac") == [258, 100, 258, 97, 99]
    assert len(Tokenizer.train("abab", 1000)) == 258


def test_a_tokenizer_survives_its_files_and_damage_is_named(tmp_path):
    text = "Zoë saw 日本 twice: 日本!\n\tZoë's  <|endoftext|> #version"
    tokenizer = Tokenizer.train(text, 290)
    tokenizer.save_pretrained(tmp_path)
    merges = tmp_path / "merges.txt"
    merges.write_bytes(merges.read_bytes().replace(b"\n", b"\r\n"))
    loaded = Tokenizer.from_pretrained(tmp_path)
    assert loaded.encode(text) == tokenizer.encode(text)
    assert loaded.decode(mg.tensor(loaded.encode("new 🙂"))) == "new 🙂"
    merges.write_bytes(b"\n".join(merges.read_bytes().splitlines()[:-3]))
    with pytest.raises(ValueError, match=r"merges.txt of .* are damaged"):
        Tokenizer.from_pretrained(tmp_path)
    with pytest.raises(ValueError, match="no id -1"):
        tokenizer.decode([-1])
