import pytest

from powerstudy.kernel_names import family_name, function_name, make_unique, match_names

IN_TRACE = (
    "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
    "CUDAFunctor_add<float> >(at::TensorIteratorBase&, at::native::CUDAFunctor_add<float> const&)::"
    "{lambda(int)#1}>(int, std::array<char*, 3ul>)"
)
IN_NCU = (
    "void at::elementwise_kernel<(int)128, (int)2, void "
    "at::gpu_kernel_impl_nocast<at::CUDAFunctor_add<float>>"
    "(at::TensorIteratorBase &, const T1 &)::[lambda(int) (instance 1)]>(int, T3)"
)


@pytest.mark.parametrize(
    ("wanted", "profiled"),
    [
        ("vectorAdd", "vectorAdd(const float *, float *, int)"),
        ("Vector Add", "void demo::vector_add<float>(T1 *)"),
        ("vectorAdd", "_Z9vectorAddPKfS0_Pfi"),
        ("fill", "_ZN2at6native4fillIfEEvPT_"),
        ("void (anonymous namespace)::scan<true, 8u>(int*)", "void <unnamed>::scan<1, 8>(int *)"),
        (IN_TRACE, IN_NCU),
        ("de\u0301rive\u0301 x", "d\u00e9riv\u00e9 x"),
    ],
)
def test_one_kernel_in_two_spellings(wanted, profiled):
    assert match_names([wanted], ["other", profiled]) == {wanted: [profiled]}


@pytest.mark.parametrize(
    ("wanted", "profiled"),
    [("add", "add_bias(float *)"), ("add<float>", "void add<double>(T1 *)"), ("gemm (fp16)", "gemm (fp32)")],
)
def test_a_similar_kernel_is_another(wanted, profiled):
    assert match_names([wanted], [profiled]) == {}


def test_an_overload_that_has_its_match_is_not_offered_again():
    assert match_names(["f(double*)", "f(float*)"], ["f(float *)"]) == {"f(float*)": ["f(float *)"]}


def test_the_family_is_the_function():
    assert function_name(IN_TRACE) == function_name(IN_NCU) == "elementwise_kernel"
    assert function_name("void cutlass::Kernel2<cutlass_80_gemm>(Params)") == "cutlass_80_gemm"
    assert function_name("softmax[n=4,block=8]") == "softmax"


def test_names_are_made_unique():
    assert make_unique(["a", "a", "a#2", "b"], taken=["b"]) == ["a", "a#2", "a#2#2", "b#2"]


def test_a_name_pasted_with_a_terminals_colours_keeps_its_family():
    assert family_name("\x1b[1;32madd[n=8]\x1b[0m") == "add"
