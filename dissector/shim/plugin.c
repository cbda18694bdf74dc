/* What Rust's plugin_register calls. */
#include "shim.h"

void shim_register(void)
{
    static const proto_plugin loti = { register_loti, hand_off_loti };
    proto_register_plugin(&loti);
}
