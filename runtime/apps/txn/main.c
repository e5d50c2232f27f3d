#include "txn.h"

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, txn_prepare);
}
