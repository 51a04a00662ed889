# Stops at every line a few times, steps on a little, and prints the variables of every frame.
import gdb

HITS, STEPS = 3, 2


def flatten(name, value):
    ty = value.type.strip_typedefs()
    if ty.code == gdb.TYPE_CODE_STRUCT:
        return [it for field in ty.fields() for it in flatten(f"{name}.{field.name}", value[field])]
    if ty.code == gdb.TYPE_CODE_ARRAY:
        return [it for index in range(2) for it in flatten(f"{name}[{index}]", value[index])]
    if value.is_optimized_out:
        return []
    if ty.sizeof == 16:
        number = int(value.format_string(format="x"), 16)
    else:
        number = int(float(value) * 4) if ty.code == gdb.TYPE_CODE_FLT else int(value)
    return [f"{name}={number % 2**64}"]


def report():
    frame, tick = gdb.newest_frame(), int(gdb.parse_and_eval("tick"))
    while frame.name() not in ("main", None) and frame.find_sal().symtab:
        block, shown = frame.block(), []
        while block:
            for symbol in block:
                if symbol.name.startswith("v") and (symbol.is_variable or symbol.is_argument):
                    value = symbol.value(frame)
                    shown += [] if symbol.addr_class == gdb.SYMBOL_LOC_OPTIMIZED_OUT else flatten(symbol.name, value)
            block = None if block.function else block.superblock
        print("\nstop", frame.find_sal().line, tick, hex(frame.pc()), *shown)
        frame = frame.older()


table = gdb.lookup_global_symbol("main").symtab.linetable()
lines = [entry for entry in table if FIRST_LINE <= entry.line < gdb.lookup_global_symbol("main").line]
points = {pc: gdb.Breakpoint(f"*{pc}", internal=True) for pc in sorted({entry.pc for entry in lines})}
hits = dict.fromkeys(points, 0)
gdb.execute(START)
while gdb.selected_thread():
    for step in range(STEPS + 1):
        report()
        pc = gdb.newest_frame().pc()
        if pc in points:
            hits[pc] += 1
            if hits[pc] == HITS:
                points.pop(pc).delete()
        gdb.execute("stepi" if step < STEPS and hits.get(pc, 1) == 1 else "continue", to_string=True)
        if not gdb.selected_thread():
            break
print("\nfinished")
