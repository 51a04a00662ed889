// The unwinder, through its header, finds the caller's frame.
// skip: interpreter, because its frames are not the machine's
#include <unwind.h>

static _Unwind_Reason_Code look(struct _Unwind_Context *frame, void *wanted) {
    if (_Unwind_GetIP(frame) == *(_Unwind_Ptr *)wanted) *(_Unwind_Ptr *)wanted = 0;
    return _URC_NO_REASON;
}

__attribute__((noinline)) int misses_caller(void) {
    _Unwind_Ptr wanted = (_Unwind_Ptr)__builtin_return_address(0);
    return _Unwind_Backtrace(look, &wanted) != _URC_END_OF_STACK || wanted;
}

int main(void) { return misses_caller() || sizeof(struct _Unwind_Exception) != 32; }
