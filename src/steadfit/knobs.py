import os, types
K=types.SimpleNamespace(tf=.1,nb=10,bsd=1.,csd=2.,sk=2.,lmin=.3,wsd=.7,lw=4.,lf=.5,hsd=.2,nw=8,hy=1.,asd=5.,st=-.5,ssd=1.5,wm=80,shc=8,tc=10.,hfsd=1.,tsd=2.,damp=.7,v=0,it1=14,it2=6,blk=500,hold=3,mk0=6,sh0=5,infl=1.,gp=0,stop=.3,small=30,off='',shapes='gaussian,matern32',x=1.,y=1.,z=1.)
for kv in os.environ.get('O','').split():
    k,v=kv.split('='); setattr(K,k,type(getattr(K,k))(v))
