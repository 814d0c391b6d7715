What coordinators and operators may change. This needs root, and the users daemon, bin and sys.

  $ chmod a+rx .. && chmod a+rwx .
  $ as() { setpriv --reuid="$1" --regid="$(id -g "$1")" --clear-groups "${@:2}"; }
  $ try() { as "$1" sacctmgr -i "${@:2}" >/dev/null 2>&1 && echo done || echo refused; }
  $ try root add qos high,low; try root add account sci QOS=normal,low MaxJobs=5 MaxTRES=cpu=4 GrpJobs=5 Priority=5
  done
  done
  $ try root add account phys Parent=sci; try root add user daemon,bin Account=phys
  done
  done
  $ try root add coordinator Account=sci Names=daemon; try root add user sys Account=sci AdminLevel=Operator
  done
  done

A coordinator cannot go beyond the account above.

  $ try daemon modify user bin set MaxJobs=5; try daemon modify user bin set GrpJobs=9
  done
  done
  $ for more in MaxJobs=6 MaxTRES=cpu=5 Priority=6 QOS+=high; do try daemon modify user bin set $more; done
  refused
  refused
  refused
  refused
  $ try daemon modify account phys set MaxJobs=6; try daemon add account sub Parent=phys QOS=high
  refused
  refused
  $ try daemon modify user bin set QOS=low
  done

What an administrator has given can be lowered, and does not stand in the way.

  $ try root modify user bin set MaxJobs=20 QOS+=high
  done
  $ try daemon modify user bin set MaxJobs=10; try daemon modify user bin set Fairshare=3
  done
  done
  $ sacctmgr -nP show assoc user=bin format=MaxJobs,MaxTRES,Priority,QOS,Fairshare
  10|cpu=4|5|high,low|3

An operator cannot change a QOS, add or delete a resource, or reset past use.

  $ try root add resource Name=cfd Server=flex Count=4
  done
  $ try sys add qos mine; try sys modify qos low set Priority=9; try sys delete qos low
  refused
  refused
  refused
  $ try sys add resource Name=other Server=flex Count=4; try sys delete resource cfd
  refused
  refused
  $ try sys modify user bin set RawUsage=0
  refused
  $ try sys modify resource cfd set Count=5; try sys modify user bin set MaxJobs=30
  done
  done
