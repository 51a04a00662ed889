/* noreturn. */
#ifndef __LUFFER_STDNORETURN_H
#define __LUFFER_STDNORETURN_H

#define noreturn _Noreturn

#endif
