import logging

import pytest

import minigrad as mg
from minigrad import nn, optim


def test_a_line_for_each_op_gradient_and_step(caplog):
    w = mg.ones(2, 3, requires_grad=True)
    w.label = "100%s"
    with mg.log_ops():
        nn.Sequential(nn.Tanh())(w * 2).backward(mg.ones(2, 3))
        optim.SGD([w]).step()
    w * 2
    assert [line for line in caplog.messages if "clone" not in line] == [
        "forward   mul(100%s (2, 3), 2) -> (2, 3) float32, 24 B",
        "forward   tanh(tensor (2, 3)) -> (2, 3) float32, 24 B, in 0 (Tanh)",
        "gradient  of tanh: (2, 3) float32, 24 B, in 0 (Tanh)",
        "gradient  of mul: (2, 3) float32, 24 B",
        "gradient  of 100%s: (2, 3) float32, 24 B",
        "step      SGD",
    ]
    assert {(record.name, record.levelname) for record in caplog.records} == {
        ("minigrad.ops", "INFO")
    }


def test_prints_where_logging_is_not_set_up_and_leaves_no_trace(capsys):
    logger = logging.Logger("mine", logging.ERROR)
    with pytest.raises(ZeroDivisionError), mg.log_ops(logger):
        mg.ones(512).exp()
        raise ZeroDivisionError
    assert capsys.readouterr().out == "forward   exp(tensor (512,)) -> (512,) float32, 2.0 KiB\n"
    assert (logger.level, logger.handlers) == (logging.ERROR, [])


def test_transfers_are_logged_and_logging_makes_none(standin, caplog):
    index = mg.tensor([0, 1], device="cuda")
    with mg.log_ops():
        x = mg.ones(4, 2).to("cuda").requires_grad_()
        standin.reset()
        x[index, :1].sum().backward()
        assert standin.waits == 0, standin.events
        x.grad.cpu()
    transfers = [line for line in caplog.messages if line.startswith("transfer")]
    assert transfers == ["transfer  cpu -> cuda:0, 32 B", "transfer  cuda:0 -> cpu, 32 B"]
    assert "gradient  of a leaf: (4, 2) float32 on cuda:0, 32 B" in caplog.messages
