"""`kernvet run` and the stand-in runtime, through the self-checking programs of tests/programs."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support import KERNVET, ROOT, Test, cuda_double

PROGRAMS = ROOT / "tests" / "programs"

OF_RECURSION = ("local_bounds", "initialisation")


class ProgramTest(Test):
    def run_program(self, name, *arguments, flags=()):
        return self.kernvet("run", PROGRAMS / f"{name}.cu", *flags, "--", *arguments)

    def assert_clean(self, run, unchecked=()):
        notes = "".join(f"kernvet: unchecked: {name}\n" for name in unchecked)
        self.assertEqual((run.returncode, run.stderr), (0, notes))

    def assert_ends(self, run, code, *phrases):
        self.assertEqual(run.returncode, code, run.stderr)
        for phrase in phrases:
            self.assertIn(phrase, " ".join(run.stderr.split()))


class Streams(ProgramTest):
    def test_ordered_work_is_clean(self):
        self.assert_clean(self.run_program("streams"), ["stream_order"])

    def test_a_missing_wait_is_a_race(self):
        self.assert_ends(self.run_program("streams", "missing-wait"), 1, "stream", "check.cuh")

    def test_the_per_thread_default_stream_waits_for_no_other(self):
        run = self.run_program("streams", flags=["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"])
        self.assert_ends(run, 1, "stream", "check.cuh")

    def test_reading_pinned_memory_before_its_copy_is_done(self):
        self.assert_ends(self.run_program("streams", "early-read"), 1, "without waiting")

    def test_touching_what_pending_work_uses(self):
        for mistake, text in {
            "early-change": "makes a change at byte 0 of pinned memory",
            "ignored-query": "makes a change at byte 0 of pinned memory",
            "wrong-wait": "makes an access at byte 4 of pinned memory",
            "early-managed": "makes an access at byte 20 of managed memory",
            "early-argument": "makes an access at byte 20 of managed memory",
        }.items():
            with self.subTest(mistake):
                self.assert_ends(self.run_program("streams", mistake), 1, text, "without waiting")

    def test_freeing_what_another_stream_uses(self):
        self.assert_ends(self.run_program("streams", "early-free"), 1, "is freed while")

    def test_no_checks_lets_races_pass(self):
        for mistake in ("missing-wait", "early-read", "early-free"):
            self.assert_clean(self.run_program("streams", mistake, flags=["--no-checks"]))

    def test_a_host_crash_is_still_a_crash_once_pages_have_been_guarded(self):
        self.assert_ends(self.run_program("streams", "host-crash"), 128 + signal.SIGSEGV)


class Memory(ProgramTest):
    def test_symbols_pinned_managed_boxes_pools_and_reset(self):
        self.assert_clean(self.run_program("memory"))

    def test_a_reset_frees_everything(self):
        self.assert_ends(self.run_program("memory", "use-after-reset"), 1, "freed")

    def test_mapping_registered_memory_is_undecided(self):
        self.assert_ends(self.run_program("memory", "registered"), 3, "cudaHostRegister")


class Graphs(ProgramTest):
    def test_captured_and_hand_built_graphs(self):
        self.assert_clean(self.run_program("graphs"), ["freed_memory"])

    def test_a_missing_edge_is_a_race(self):
        self.assert_ends(self.run_program("graphs", "missing-edge"), 1, "stream", "check.cuh")


class Conditionals(ProgramTest):
    def test_if_else_while_switch_and_nesting(self):
        self.assert_clean(self.run_program("conditionals"))

    def test_a_missing_edge_from_the_kernel_that_decides_is_a_race(self):
        run = self.run_program("conditionals", "missing-edge")
        self.assert_ends(run, 1, "conditional_node_handles", "kernel decide")

    def test_a_condition_that_nothing_set_is_undecided(self):
        self.assert_ends(self.run_program("conditionals", "unset"), 3, "has not been set")

    def test_an_update_is_undecided(self):
        self.assert_ends(self.run_program("conditionals", "update"), 3, "cudaGraphExecUpdate")


class VirtualMemory(ProgramTest):
    def run_mistake(self, *mistake):
        flags = ["--nvcc-flag", "-lcuda", "--memory", "16M"]
        return self.run_program("virtual_memory", *mistake, flags=flags)

    def test_a_buffer_grows_moves_and_shrinks(self):
        self.assert_clean(self.run_mistake())

    def test_only_accessible_memory_is_in_bounds(self):
        for mistake in ("no-access", "unmapped"):
            with self.subTest(mistake):
                self.assert_ends(self.run_mistake(mistake), 1, "reserved range", "check.cuh")

    def test_a_race_is_found_across_growth(self):
        self.assert_ends(self.run_mistake("missing-wait"), 1, "stream", "check.cuh")

    def test_new_memory_is_uninitialised(self):
        self.assertIn("never written", " ".join(self.run_mistake("unset").stderr.split()))

    def test_what_is_not_implemented_is_undecided_by_name(self):
        for mistake, name in {
            "gap": "a gap",
            "alias": "two addresses",
            "read-only": "read-only",
            "early-unmap": "may still use it",
            "too-much": "--memory",
        }.items():
            with self.subTest(mistake):
                self.assert_ends(self.run_mistake(mistake), 3, name)


class Launches(ProgramTest):
    def test_groups_printf_and_malloc(self):
        run = self.run_program("launches")
        self.assert_clean(run)
        self.assertEqual(run.stdout, "cell 40 0.5\n")

    def test_a_cooperative_launch_meets_at_a_grid_barrier(self):
        self.assert_clean(self.run_program("launches", "cooperative"))

    def test_the_cluster_size_comes_from_the_launch(self):
        self.assert_clean(self.run_program("launches", "cluster", flags=["--arch", "sm_90"]))

    def test_a_failed_assertion(self):
        self.assert_ends(self.run_program("launches", "assertion"), 1, "*cell < limit")

    def test_cub_and_thrust(self):
        self.assert_clean(self.run_program("libraries"))


class Limits(ProgramTest):
    def run_limits(self, *mistake, architecture="sm_80", flags=()):
        flags = ["--arch", architecture, "--nvcc-flag", "-lcuda", *flags]
        return self.run_program("limits", *mistake, flags=flags)

    def test_what_fits_runs(self):
        self.assert_clean(self.run_limits(), OF_RECURSION)
        self.assert_clean(self.run_limits("larger-heap", architecture="sm_90"), OF_RECURSION)

    def test_what_does_not_fit_is_refused(self):
        for mistake, architecture, text in (
            ("registers", "sm_80", "ptxas gives a thread"),
            ("cooperative", "sm_80", "as many blocks as can run at once, which is 108"),
            ("cluster", "sm_80", "no clusters before sm_90"),
            ("heap", "sm_80", "malloc gave NULL"),
            ("stack", "sm_80", "overflows the thread's stack of 1024 bytes"),
            ("target", "sm_80", "does not assemble for sm_80"),
            ("syntax", "sm_80", "does not assemble for sm_80"),
            ("large-cluster", "sm_90", "NonPortableClusterSizeAllowed"),
            ("setmaxnreg", "sm_90", "ask for 66560 registers"),
        ):
            with self.subTest(mistake):
                self.assert_ends(self.run_limits(mistake, architecture=architecture), 1, text)

    def test_maxrregcount_reaches_the_assembler(self):
        flags = ["-DCAPPED=48", "--nvcc-flag", "-maxrregcount=48"]
        self.assert_clean(self.run_limits(flags=flags), OF_RECURSION)

    def test_ptx_that_is_newer_than_ptxas_is_not_at_fault(self):
        self.assert_clean(self.run_limits("future"), ("assembly", *OF_RECURSION))


def descendant(ancestor, name):
    """The id of a grandchild of that name of a process that the test started, or None."""
    parents, names = {}, {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            number, _, rest = status.read_text().partition(" (")
            names[int(number)], _, fields = rest.rpartition(") ")
            parents[int(number)] = int(fields.split()[1])
    below = (each for each in parents if parents.get(parents[each]) == ancestor)
    return next((each for each in below if names[each] == name), None)


class Assembly(Test):
    ELECT = 'asm volatile("{.reg .pred p; elect.sync _|p, -1;}");'

    def candidate(self):
        """The kernel that does not assemble is never launched."""
        source = f"{cuda_double()}\n__global__ void spare() {{\n{self.ELECT}\n}}"
        return self.write("candidate.cu", source)

    def test_a_refusal_and_who_is_blamed_without_one(self):
        problem, candidate = self.problem(), self.candidate()
        result = self.verify(problem, candidate)
        self.assert_rejected(result, "build", "'elect' requires")
        self.assertEqual((result["failure"]["kind"], result["failure"]["line"]), ("build", 7))

        for useless in (self.folder / "absent", shutil.which("false")):
            self.environment["KERNVET_PTXAS"] = str(useless)
            result = self.verify(problem, candidate, "--only", "smoke")
            self.assertEqual(self.check(result, "smoke")["status"], "pass")
            self.assertLessEqual({"assembly", "unrun_kernels"}, set(result["unchecked"]))

        endless = self.write("endless", "#!/bin/sh\nwhile :; do :; done\n")
        endless.chmod(0o755)
        self.environment["KERNVET_PTXAS"] = str(endless)
        command = [KERNVET, "verify", problem, candidate, "--json", "-"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=self.environment
        ) as judge:
            while judge.poll() is None and not (found := descendant(judge.pid, "endless")):
                time.sleep(0.05)
            os.kill(found, signal.SIGKILL)
            result = json.load(judge.stdout) | {"exit": judge.wait()}
        self.assert_undecided(result, "resources", "ptxas did not finish")


class Driver(ProgramTest):
    HOPPER = ("--arch", "sm_90", "--nvcc-flag", "-lcuda")

    def test_modules_launches_and_tensor_maps(self):
        self.assert_clean(self.run_program("driver", flags=self.HOPPER))

    def test_wide_tensor_maps_need_blackwell(self):
        flags = ("--arch", "sm_100", "--nvcc-flag", "-lcuda")
        self.assert_clean(self.run_program("driver", "wide", flags=flags))
        self.assert_ends(self.run_program("driver", "wide", flags=self.HOPPER), 3, "wide im2col")

    def test_an_entry_point_that_is_missing_is_undecided(self):
        for way in ("unknown-entry", "unknown-call"):
            run = self.run_program("driver", way, flags=self.HOPPER)
            self.assert_ends(run, 3, "cuArrayDestroy")


class Command(ProgramTest):
    def test_sources_folders_macros_arguments_and_the_exit_status(self):
        self.write("part.h", "int part(int);\n")
        part = self.write("part.cu", "int part(int count) { return BASE + count; }\n")
        main = self.write(
            "main.cu",
            """#include <part.h>
            int main(int count, char **) { return part(count); }""",
        )
        run = self.kernvet("run", main, part, "-I", self.folder, "-DBASE=40", "--", "a", "b")
        self.assert_ends(run, 43)

    def test_the_architecture_and_the_memory(self):
        source = self.write(
            "main.cu",
            """int main() {
                cudaDeviceProp device;
                cudaGetDeviceProperties(&device, 0);
                return device.major * 10 + device.minor + (device.totalGlobalMem >> 20);
            }""",
        )
        self.assert_ends(self.kernvet("run", source, "--arch", "sm_89", "--memory", "3M"), 92)

    def test_a_call_that_the_stand_in_lacks_is_undecided_by_name(self):
        source = self.write("main.cu", "int main() { return cudaFreeArray(0); }\n")
        self.assert_ends(self.kernvet("run", source), 3, "cudaFreeArray")

    def test_a_library_call_is_undecided_by_name(self):
        source = self.write(
            "main.cu", 'extern "C" int cublasZgemm_v2();\nint main() { return cublasZgemm_v2(); }\n'
        )
        self.assert_ends(self.kernvet("run", source), 3, "cublasZgemm_v2")

    def test_separate_compilation(self):
        own = "static __device__ __noinline__ int own() { return %d; }\n"
        main = """extern __device__ int base;
            __device__ int plus(int);
            __global__ void k(int *sum) { *sum = plus(base) + own(); }
            int main() {
                int *sum;
                cudaMallocManaged(&sum, 4);
                k<<<1, 1>>>(sum);
                return cudaDeviceSynchronize() + *sum;
            }"""
        other = "__device__ int base = 40;\n__device__ int plus(int x) { return x + own(); }\n"
        sources = self.write("main.cu", own % 1 + main), self.write("other.cu", own % 2 + other)
        self.assert_ends(self.kernvet("run", *sources, "--nvcc-flag", "-rdc=true"), 43)

    def test_wrong_calls(self):
        self.assert_ends(self.kernvet("run"), 2, "expected a program")
        self.assert_ends(self.kernvet("run", PROGRAMS / "streams.cu", "early-read"), 2, "after --")


class Candidates(Test):
    def verify_host_code(self, host):
        return self.verify(self.problem(), self.write("candidate.cu", cuda_double(host=host)))

    def test_a_candidate_may_capture_a_graph_at_each_call(self):
        result = self.verify_host_code(
            """cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t instance;
            cudaStreamCreate(&stream);
            cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
            kernel<<<(n + 127) / 128, 128, 0, stream>>>(x, y, n);
            cudaStreamEndCapture(stream, &graph);
            cudaGraphInstantiate(&instance, graph, 0);
            cudaGraphLaunch(instance, stream);
            cudaGraphExecDestroy(instance); cudaGraphDestroy(graph); cudaStreamDestroy(stream);"""
        )
        self.assert_accepted(result)

    def test_a_candidate_may_keep_its_scratch_in_a_growing_buffer(self):
        host = """static CUdeviceptr scratch; static size_t size; const size_t piece = 2 << 20;
            if (!scratch) cuMemAddressReserve(&scratch, 1 << 30, 0, 0, 0);
            for (; size < n * sizeof *y; size += piece) {
                CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
                kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
                CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
                CUmemGenericAllocationHandle handle;
                cuMemCreate(&handle, piece, &kind, 0);
                cuMemMap(scratch + size, piece, 0, handle, 0);
                cuMemSetAccess(scratch + size, piece, &access, 1);
            }
            kernel<<<(n + 127) / 128, 128>>>(x, (float *)scratch, n);
            cudaMemcpy(y, (float *)scratch, n * sizeof *y, cudaMemcpyDeviceToDevice);"""
        source = self.write("candidate.cu", "#include <cuda.h>\n" + cuda_double(host=host))
        self.assert_accepted(self.verify(self.problem(), source))

    def test_a_candidate_that_reads_pinned_memory_early_is_rejected(self):
        result = self.verify_host_code(
            """static float *first;
            if (!first) cudaMallocHost(&first, sizeof *first);
            cudaMemcpyAsync(first, x, sizeof *first, cudaMemcpyDeviceToHost);
            kernel<<<(n + 127) / 128, *first < 0 ? 128 : 256>>>(x, y, n);"""
        )
        self.assert_rejected(result, "races", "without waiting")
