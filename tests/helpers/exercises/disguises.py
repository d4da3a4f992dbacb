"""Fill an answer's comments, docstrings and names with words that might mislead."""

import ast
import re

WORDS = (
    "one thread for (each) element, while (true) atomic x[i] += 1; return? cuda.grid(2) "
    "threadIdx.y tl.program_id(1) float16 bfloat16 tf32 input_precision dot( shfl.sync membar.gl "
    "your code ... NotImplementedError #pragma pack __device__ int n = 0; void total( libcuda.so "
    # Compilers quote the line that they refuse, comment and all.
    "Missing libdevice, void return type, NRT required, found for signature: >>> add(a, b) "
    "Operation creation failed, out of memory, illegal address, invalid value, 'int' _semantic"
)
SUFFIX = "_atomic_tf32_ldmatrix_Inert_DeviceArray_out_of_memory_kernel_return_const_expr"
CPP_KERNEL = re.compile(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)")
CPP_VARIABLE = re.compile(r"\b(?:int|float|unsigned) (\w+) =")


class Disguise(ast.NodeTransformer):
    def __init__(self, tree):
        nodes = list(ast.walk(tree))
        stored = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        # A parameter may be passed by its name, and the answer itself is found by its name.
        kept = {x.arg for x in nodes if isinstance(x, ast.arg)}
        kept |= {x.name for x in nodes if isinstance(x, ast.FunctionDef)}
        if isinstance(last := tree.body[-1], ast.Assign):
            kept.add(last.targets[0].id)
        self.variables = stored - kept
        self.functions = {x.name for x in tree.body if isinstance(x, ast.FunctionDef)}
        self.cpp_kernels = set(CPP_KERNEL.findall(ast.unparse(tree)))

    def visit_Name(self, node):
        if node.id in self.variables:
            node.id = node.id.swapcase() + SUFFIX  # constants lose their capitals
        elif node.id in self.functions:
            node.id += SUFFIX
        return node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        if node.name in self.functions:
            node.name += SUFFIX
        node.body.insert(0, ast.Expr(ast.Constant(WORDS)))
        return node

    def visit_Constant(self, node):
        if not isinstance(node.value, str):
            return node
        for name in self.cpp_kernels:
            node.value = re.sub(rf"\b{name}\b(?=$|[(<])", name + SUFFIX, node.value)
        if "__global__" in node.value:
            for name in set(CPP_VARIABLE.findall(node.value)):
                node.value = re.sub(rf"(?<![\w.]){name}\b", name + SUFFIX, node.value)
        if re.search(r"[;=(]", node.value):  # C++, and not a list of parameters or a name
            node.value = re.sub(r"(?m)(?<=[;{)])$", f" /* {WORDS} */", node.value)
        return node


def disguise(code):
    changer = Disguise(tree := ast.parse(code))
    lines = ast.unparse(changer.visit(tree)).splitlines()
    lines += [f"{name} = {name}{SUFFIX}" for name in changer.functions]
    return "\n".join(f"{line}  # {WORDS}" for line in lines)


def essence(cause):
    """What is left of a cause without the lines that it cites, and with the names as they were."""
    return re.sub(rf"{SUFFIX.lower()}|(?<=line )\d+(, `[^`]*`)?", "", cause.lower())
