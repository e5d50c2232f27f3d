#include "rkv.h"

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, rkv_prepare);
}
