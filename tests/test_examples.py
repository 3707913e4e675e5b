"""The examples, with their real frameworks, across two hosts on the CPU."""

import json
import re
import shutil

import pytest
import yaml

from testbed import require_framework
from testbed.commands import run
from testbed.muster import REPOSITORY
from testbed.needs import FRAMEWORKS
from testbed.runs import host_names, wait_for_run

EXAMPLES = REPOSITORY / "examples"
JOBS = sorted(each for each in EXAMPLES.glob("*/*.yaml") if "\nkind: " not in each.read_text())

pytestmark = pytest.mark.timeout(900)

TINY_MODEL = """
import sys, transformers
shape = dict(hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2)
transformers.set_seed(0)
model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=384, **shape))
model.save_pretrained(sys.argv[1])
transformers.ByT5Tokenizer().save_pretrained(sys.argv[1])
"""
LOSS_OF_MODEL = """
import sys, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
text = "The value of an expression is the object that the function returns."
tokens = transformers.AutoTokenizer.from_pretrained(sys.argv[1])(text, return_tensors="pt")
print(model(**tokens, labels=tokens.input_ids).loss.item())
"""


def flags(framework, **variables):
    env = require_framework(framework) | variables
    return ["--where", "ssh/lab", *(f"--env={name}={value}" for name, value in env.items())]


def python(framework, *arguments):
    program = FRAMEWORKS / framework / "bin/python"
    return run(program, *arguments, env=require_framework(framework), timeout=300).stdout


def figures(log):
    """What the job printed after `step N`, by N."""
    return {int(step): text for step, text in re.findall(r"^step (\d+) (.*)", log, re.MULTILINE)}


@pytest.mark.parametrize(
    ("example", "framework", "output"),
    [
        ("fsdp2", "torch", "model.pt"),
        ("accelerate", "torch", "model.pt"),
        ("mpi", "torch", "pi.txt"),
        ("horovod", "horovod", "model.pt"),
        ("tensorflow", "tensorflow", "model.npz"),
    ],
)
def test_it_learns_on_two_hosts_and_resumes_exactly(lab, example, framework, output):
    def train(steps):
        job = (EXAMPLES / example / "job.yaml", "--checkpoints", f"file://{lab.folder}/saved")
        lab("run", *job, *flags(framework, STEPS=steps, SAVE_EVERY=40), timeout=400)
        return lab("logs", example, "--rank", "0").stdout

    first, second = train(50), train(60)
    assert "resumed from step 40" in second
    assert example == "fsdp2" or "on 2 ranks" in first
    assert min(figures(second)) == 41
    assert figures(second)[50] == figures(first)[50]
    error_at = {step: float(text.split()[-1]) for step, text in figures(first).items()}
    assert error_at[50] < (0.001 if example == "mpi" else 0.8 * error_at[1])
    lab("get", example, "got")
    assert (lab.cwd / "got" / output).stat().st_size > 0


def test_zero_3_survives_a_lost_host_and_ends_with_whole_weights(lab, bed):
    tiny = lab.cwd / "tiny"
    python("torch", "-c", TINY_MODEL, tiny)
    for host in bed.hosts.values():
        shutil.copytree(tiny, host.home / "tiny")
        host.run(f"cp -a {FRAMEWORKS}/torch/extensions .")
    own = flags("torch", MODEL="/root/tiny", TORCH_EXTENSIONS_DIR="/root/extensions")
    run_id = lab.submit(EXAMPLES / "deepspeed/job.yaml", *own)
    wait_for_run(lab, run_id, lambda shown: shown["checkpoint"], "a checkpoint", 400)
    bed.hosts["n2"].kill()
    lab("wait", run_id, timeout=400)

    shown = lab.json("show", run_id)
    assert (shown["attempts"], host_names(shown)) == (2, ["n1", "n3"])
    before, after = (lab("logs", run_id, "--rank=0", f"--attempt={n}").stdout for n in (0, 1))
    assert min(figures(after)) % 20 == 1 < min(figures(after))
    assert "resumed from step" in lab("logs", run_id, "--rank=1", "--attempt=1").stdout
    repeated = figures(before).keys() & figures(after).keys()
    assert repeated
    assert all(figures(before)[step] == figures(after)[step] for step in repeated)

    lab("get", run_id, "tuned")
    untrained, trained = (
        float(python("torch", "-c", LOSS_OF_MODEL, folder)) for folder in (tiny, lab.cwd / "tuned")
    )
    assert trained < untrained - 0.5


def test_on_one_node_deepspeeds_ranks_keep_to_the_runs_own_gpus(lab, bed):
    bed.hosts["n1"].fake_gpus(4)
    lab.wait_for_state(lab.submit_job(where="ssh/lab", gpus="any:2", run="sleep 600"), "running")
    lab.write("rank.py", "import os, sys; print(os.environ['CUDA_VISIBLE_DEVICES'], *sys.argv[1:])")
    env = require_framework("torch")
    script = f"PATH={env.pop('PATH')}; deepspeed --hostfile $MUSTER_HOSTFILE rank.py 'a b'"
    lab.write_job(name="second", where="ssh/lab", gpus="any:2", env=env, run=script)
    lab("run", "job.yaml", timeout=400)
    assert lab("logs", "second", "--rank=1").lines == ["2,3 --local_rank=1 a b"]


def test_horovodrun_works_as_it_is_typed(lab):
    script = "horovodrun -np $MUSTER_NUM_PROCESSES --hostfile $MUSTER_HOSTFILE python train.py"
    own = ("--launcher=none", "--processes-per-node=2", *flags("horovod", STEPS=5))
    ran = lab("run", EXAMPLES / "horovod/job.yaml", *own, "--", "bash", "-c", script, timeout=400)
    assert ran.stdout.count("training on 4 ranks") == 1
    assert lab.latest()["step"] == 5


@pytest.mark.parametrize("config", [None, {"distributed_type": "MULTI_CPU", "num_processes": 1}])
def test_accelerate_finds_the_nodes_from_an_activated_environment_too(lab, config):
    env = require_framework("torch")
    lab.write("config.yaml", json.dumps({"compute_environment": "LOCAL_MACHINE"} | (config or {})))
    lab.write(
        "ranks.py",
        """
        from accelerate import PartialState
        state = PartialState(cpu=True)
        print(f"rank {state.process_index} of {state.num_processes}")
        state.wait_for_everyone()
        """,
    )
    option = "--config_file config.yaml" if config else ""
    script = f"PATH={env.pop('PATH')}; accelerate launch {option} ranks.py"
    script += "" if config else "; accelerate launch --num_processes 1 ranks.py"
    lab.write_job(where="ssh/lab", nodes=2, env=env, run=script)
    said = lab("run", "job.yaml", timeout=400).lines
    assert "[node 1] rank 1 of 2" in said
    assert config or "[node 1] rank 0 of 1" in said


@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.parent.name}/{job.stem}")
def test_each_passes_the_check_with_no_warning_about_itself(muster, job):
    muster.env["HF_TOKEN"] = "secret"
    assert muster.json("plan", job, "--where=any", "--gpus=H100:8")["warnings"] == []


def test_llama_3_takes_its_layout_from_the_config_and_needs_no_offload(muster):
    job = (EXAMPLES / "deepspeed/llama3-8b.yaml", "--where=azure")
    layout = muster.json("plan", *job)["candidates"][0]["layout"]
    wanted = {"zero_stage": 3, "micro_batch": 2, "global_batch": 256, "offload": False}
    assert layout.items() >= wanted.items()
    offloaded = muster("plan", *job, "--env=CONFIG=llama-offload.json")
    assert "CPU offload is not needed" in offloaded.stderr


MEGATRON_CORE = """
import sys, torch
from megatron.core.num_microbatches_calculator import init_num_microbatches_calculator
from megatron.core.transformer import TransformerConfig
words = sys.argv[2:]
def number(name):
    return int(words[words.index("--" + name.replace("_", "-")) + 1])
sizes = "tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"
shape = "num_layers", "hidden_size", "num_attention_heads"
chunks = number("num_virtual_stages_per_pipeline_rank")
TransformerConfig(
    **{name: number(name) for name in sizes + shape},
    virtual_pipeline_model_parallel_size=chunks if chunks > 1 else None,
    pipeline_dtype=torch.bfloat16,
)
replicas, rest = divmod(int(sys.argv[1]), number(sizes[0]) * number(sizes[1]) * number(sizes[2]))
assert rest == 0
batch = number("global_batch_size"), number("micro_batch_size")
init_num_microbatches_calculator(0, None, *batch, replicas)
print(*map(number, sizes))
"""


def test_megatron_core_accepts_the_layout_that_the_planner_hands_to_the_script(lab, bed):
    """It cannot train without GPUs. On small ones, the model must be split to fit at all."""
    for host in bed.hosts.values():
        host.fake_gpus(8, "NVIDIA A10", 23028)
        host.add_program("python", 'echo "$@"')
    job = yaml.safe_load((EXAMPLES / "megatron/job.yaml").read_text())
    own = {"where": "ssh/lab", "gpus": "A10:8", "workdir": str(EXAMPLES / "megatron")}
    lab.run_job(**job | own | {"image": None, "setup": None})

    program, *arguments = lab("logs", "llama2-7b", "--rank=15").stdout.split()
    assert program == "Megatron-LM/pretrain_gpt.py"
    sizes = python("torch", "-c", MEGATRON_CORE, "16", *arguments).splitlines()[-1]
    layout = lab.latest()["layout"]
    assert sizes == f"{layout['tp']} {layout['pp']} {layout['cp']}" != "1 1 1"
