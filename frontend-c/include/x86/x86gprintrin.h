/* The start of every header of x86 intrinsics. They hold only types and macros: once the type below is declared, the
   compiler itself knows each intrinsic by its name. */
#ifndef __X86GPRINTRIN_H
#define __X86GPRINTRIN_H

typedef int __luffer_intrinsics;

#define _XCR_XFEATURE_ENABLED_MASK 0

#endif
