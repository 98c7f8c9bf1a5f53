"""Each program runs in a process of its own, because the alias changes how Python imports."""

import subprocess
import sys
import textwrap

RUN = "import sys, croton.compat; sys.exit(croton.compat.run(sys.argv[1:]))"


def run(folder, source, *argv):
    (folder / "old.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-c", RUN, *argv]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def test_theano_means_croton(tmp_path):
    source = """
        import sys
        import theano.tensor as T
        from theano import function
        from theano.ifelse import ifelse
        from theano.sandbox.rng_mrg import MRG_RandomStreams
        from theano.tensor.sharedvar import TensorSharedVariable
        from theano.tensor.signal.downsample import max_pool_2d
        import croton

        assert T is croton.tensor is T.basic and __name__ == "__main__"
        x = T.matrix()
        print(function([x], max_pool_2d(x, (2, 2)), "FAST_COMPILE")([[1, 2, 3]]), sys.argv[1:])
        sys.exit(7)
    """
    for program in (["old.py"], ["-m", "old"]):
        done = run(tmp_path, source, *program, "--epochs", "2")
        assert (done.returncode, done.stdout) == (7, "[[2. 3.]] ['--epochs', '2']\n"), done.stderr


def test_missing_names_point_to_the_nearest(tmp_path):
    source = """
        import theano.tensor as T
        for line in "T.sigmoid", "from theano.tensor.nnet import conv_2d", "import theano.gpuarray":
            try:
                exec(line)
            except (AttributeError, ImportError) as error:
                print(error)
    """
    attribute, name, module = run(tmp_path, source, "old.py").stdout.splitlines()
    assert "is not in croton" in attribute
    assert attribute.endswith("theano.tensor.nnet.sigmoid")
    assert name.endswith("theano.tensor.nnet.conv2d")
    assert "CROTON_DEVICE" in module


def test_a_traceback_starts_in_the_program(tmp_path):
    done = run(tmp_path, "1 / 0", "old.py")
    assert done.returncode == 1
    assert "old.py" in done.stderr.splitlines()[1]


def test_a_missing_script_gets_one_line(tmp_path):
    done = run(tmp_path, "", "absent.py")
    assert (done.returncode, done.stderr) == (2, "croton run: there is no file absent.py\n")


def test_importing_croton_is_light_and_shadows_nothing():
    check = "import sys, croton; sys.exit(bool({'theano', 'numba', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0
