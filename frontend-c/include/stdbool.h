/* bool, true and false, which are keywords from C23 on. */
#ifndef __LUFFER_STDBOOL_H
#define __LUFFER_STDBOOL_H

#if __STDC_VERSION__ < 202311L
#define bool _Bool
#define true 1
#define false 0
#endif
#define __bool_true_false_are_defined 1

#endif
