/* For assembly files: what -fcf-protection asks of each indirect branch's target, and the note that tells linkers. */
#ifndef __LUFFER_CET_H
#define __LUFFER_CET_H
#ifdef __ASSEMBLER__

#if defined __CET__ && __CET__ & 1
#define _CET_ENDBR endbr64
#else
#define _CET_ENDBR
#endif

#ifdef __CET__
.pushsection .note.gnu.property, "a", @note
.balign 8
/* The sizes of the name and of the property, and NT_GNU_PROPERTY_TYPE_0. */
.long 4, 16, 5
.asciz "GNU"
/* GNU_PROPERTY_X86_FEATURE_1_AND, its size, its bits, and padding. */
.long 0xc0000002, 4, __CET__ & 3, 0
.popsection
#endif

#endif
#endif
